# Required: where you pushed the image that packaging/Containerfile builds.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
# The ordinals of pods that are to make no new sandboxes. Changing this or replicas restarts no pod.
draining: []

# Required: a Secret whose entry 'keys' is the file that 'cordon serve key create NAME --keys FILE' writes.
keysSecret: ""
# A Secret whose entry 'secret' has 32 random bytes or more. Without one, the chart makes its own and keeps it.
peerSecret: ""

# Give one of these two: a Secret of type kubernetes.io/tls, or true if a proxy ends TLS.
tlsSecret: ""
behindProxy: false

# As --domain and --public-ports
domain: ""
publicPorts: false

templates:
  profiles: [base, code-interpreter-v1]
  # Each template's name, and the text of its policy. It replaces a profile of that name.
  policies: {}
  # The limit of a template that has none of its own
  memory: 1G
# Where the templates' secrets come from, as in a container's envFrom
envFrom: []

# A pod's request and limit, in Mi or Gi
memory: 8Gi
# How much of that its sandboxes' limits may add up to. The rest is for the server and its helpers.
budgetPercent: 75
cpu: "1"

storage:
  size: 20Gi
  className: ""

# packaging/seccomp.json, under the kubelet's seccomp folder on every node
seccompProfile:
  type: Localhost
  localhostProfile: cordon.json

service:
  type: ClusterIP
  port: 3000
  annotations: {}

maxUnavailable: 1

networkPolicy:
  enabled: true
  # Who may call the server: the pods of its own namespace
  clients:
    - podSelector: {}
  # Where pods may connect, besides DNS and each other: public addresses. A template's policy narrows that.
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]

clusterDomain: cluster.local
# [::] in a cluster that has IPv6
listenAddress: 0.0.0.0
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
