{{- define "cordon.labels" -}}
app.kubernetes.io/name: cordon
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A pod is killed as a whole at its limit, so the budget stays below that. */}}
{{- define "cordon.budget" -}}
{{- $memory := toString .Values.memory }}
{{- $percent := int .Values.budgetPercent }}
{{- if not (regexMatch "^[1-9][0-9]*[MG]i$" $memory) }}
{{- fail (printf "memory: '%s' is not a whole number of Mi or Gi; write it like 8Gi" $memory) }}
{{- end }}
{{- if or (lt $percent 1) (gt $percent 95) }}
{{- fail (printf "budgetPercent: '%v' is not from 1 to 95; write it like 75" .Values.budgetPercent) }}
{{- end }}
{{- div (mul (regexFind "[0-9]+" $memory) (ternary 1024 1 (hasSuffix "Gi" $memory)) $percent) 100 }}M
{{- end }}

{{- define "cordon.probe" -}}
httpGet:
  path: {{ .path }}
  port: api
  scheme: {{ if .tls }}HTTPS{{ else }}HTTP{{ end }}
timeoutSeconds: 5
{{- end }}
