{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "cordon.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "cordon.labels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 3001}]
      from:
        - podSelector:
            matchLabels: {{- include "cordon.labels" . | nindent 14 }}
    {{- /* A rule with an empty 'from' would admit everybody. */}}
    {{- with .Values.networkPolicy.clients }}
    - ports: [{port: 3000}]
      from: {{ toJson . }}
    {{- end }}
  egress:
    - ports: [{port: 3001}]
      to:
        - podSelector:
            matchLabels: {{- include "cordon.labels" . | nindent 14 }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range .Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
