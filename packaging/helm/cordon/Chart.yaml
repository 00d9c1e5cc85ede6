apiVersion: v2
name: cordon
description: Sandboxes for programs that use E2B's SDKs
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
