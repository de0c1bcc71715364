{{- with .Values.healthRules }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "agent.metadata" $ | nindent 2 }}
  namespace: {{ $.Release.Namespace | quote }}
data:
  {{- /* --set-file gives the file as one string. */}}
  rules.yaml: {{ ternary . (toYaml .) (kindIs "string" .) | toJson }}
{{- end }}
