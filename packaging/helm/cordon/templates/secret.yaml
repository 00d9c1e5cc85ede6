{{- if not .Values.peerSecret }}
{{- $name := printf "%s-peer-secret" .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "cordon.labels" . | nindent 4 }}
data:
  secret: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "secret" (randAlphaNum 64 | b64enc) }}
{{- end }}
