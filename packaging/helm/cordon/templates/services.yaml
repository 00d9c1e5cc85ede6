apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "cordon.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "cordon.labels" . | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}
---
# Gives each pod the name by which the others reach it.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-peers
  labels: {{- include "cordon.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "cordon.labels" . | nindent 4 }}
  ports:
    - {name: peers, port: 3001, targetPort: peers}
