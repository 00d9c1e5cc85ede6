{{- $draining := toStrings .Values.draining }}
{{- $ordinals := toStrings (until (int .Values.replicas)) }}
{{- range $draining }}
{{- if not (regexMatch "^(0|[1-9][0-9]*)$" .) }}
{{- fail (printf "draining: '%s' is not a pod's ordinal; write it like [2, 3]" .) }}
{{- end }}
{{- end }}
# Running servers read this again when it changes, so nothing in the pods' template may depend on it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-peers
  labels: {{- include "cordon.labels" . | nindent 4 }}
data:
  peers: |
    {{- range $ordinals }}
    {{ $.Release.Name }}-{{ . }}.{{ $.Release.Name }}-peers.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}:3001{{ if has . $draining }} draining{{ end }}
    {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-templates
  labels: {{- include "cordon.labels" . | nindent 4 }}
data:
  {{- range $name, $text := .Values.templates.policies }}
  {{ $name }}.ini: {{ $text | quote }}
  {{- else }} {}
  {{- end }}
