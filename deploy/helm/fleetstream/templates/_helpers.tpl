{{- define "hub.name" -}}
{{ ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 43 | trimSuffix "-" }}
{{- end }}

{{- define "hub.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hub.metadata" -}}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "hub.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A value as it was written. Helm reads 1234567 in a values file as a float, and would print 1.234567e+06. */}}
{{- define "hub.text" -}}
{{ if kindIs "float64" . }}{{ toJson . }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{- define "hub.shards" -}}
{{ range $i, $shard := ternary .Values.shards (list .Values.shards) (kindIs "slice" .Values.shards) }}{{ if $i }},{{ end }}{{ include "hub.text" $shard }}{{ end }}
{{- end }}

{{- define "hub.scheme" }}{{ ternary "https" "http" .Values.tls.enabled }}{{ end }}

{{- define "hub.validate" }}
  {{- if and (gt (int .Values.replicas) 1) (not .Values.nats.url) }}
    {{- fail "replicas: several hubs share one NATS cluster; set nats.url" }}
  {{- else if and .Values.tls.enabled (not .Values.auth.enabled) }}
    {{- fail "auth.enabled: a hub with no credentials has no TLS either; set tls.enabled to false too" }}
  {{- else if and .Values.nats.url .Values.auth.enabled (not .Values.auth.existingSecret) }}
    {{- fail "auth.existingSecret: hubs on your own NATS need the keys that fleetstream nats-setup made" }}
  {{- end }}
{{- end }}

{{- define "hub.args" -}}
- serve
- --data=/data
- --http=0.0.0.0:8480
{{- if .Values.nats.url }}
- {{ printf "--nats=%s" .Values.nats.url | quote }}
- --replicas={{ .Values.nats.streamReplicas }}
{{- else }}
- --listen=0.0.0.0:4222
  {{- if .Values.service.nats.websocketPort }}
- --websocket=0.0.0.0:8443
  {{- end }}
{{- end }}
{{- if .Values.auth.enabled }}
- --auth
{{- end }}
{{- if not .Values.tls.enabled }}
- --insecure
{{- else if .Values.tls.existingSecret }}
- --tls-cert=/etc/fleetstream/tls/tls.crt
- --tls-key=/etc/fleetstream/tls/tls.key
{{- else }}
  {{- range $service := list (include "hub.name" .) (printf "%s-nats" (include "hub.name" .)) }}
- --tls-name={{ $service }},{{ $service }}.{{ $.Release.Namespace }},{{ $service }}.{{ $.Release.Namespace }}.svc
  {{- end }}
  {{- range .Values.tls.names }}
- {{ printf "--tls-name=%s" . | quote }}
  {{- end }}
{{- end }}
{{- with .Values.archive }}
  {{- if kindIs "bool" .url }}{{/* YAML reads a bare off as false */}}
- --archive={{ ternary "" "off" .url }}
  {{- else if .url }}
- {{ printf "--archive=%s" .url | quote }}
  {{- end }}
  {{- with .size }}
- {{ printf "--archive-size=%s" (include "hub.text" .) | quote }}
  {{- end }}
{{- end }}
{{- range .Values.alertmanagers }}
- {{ printf "--alertmanager=%s" . | quote }}
{{- end }}
{{- range $flag, $key := dict "token-file" "tokenKey" "ca" "caKey" "cert" "certKey" "key" "privateKey" }}
  {{- with get ($.Values.alertmanagerAccess | default dict) $key }}
- --alertmanager-{{ $flag }}=/etc/fleetstream/alertmanager/{{ . }}
  {{- end }}
{{- end }}
{{- with .Values.externalURL }}
- {{ printf "--external-url=%s" . | quote }}
{{- end }}
{{- if not .Values.clusterMetrics }}
- --no-cluster-metrics
{{- end }}
{{- range .Values.extraArgs }}
- {{ include "hub.text" . | quote }}
{{- end }}
{{- end }}

{{/* What serve and the commands that are run in its pod have in common. */}}
{{- define "hub.env" -}}
- {name: FLEETSTREAM_SHARD, value: {{ include "hub.shards" . | quote }}}
- {name: FLEETSTREAM_API, value: "{{ include "hub.scheme" . }}://127.0.0.1:8480"}
- {name: FLEETSTREAM_NATS, value: {{ default "nats://127.0.0.1:4222" .Values.nats.url | quote }}}
{{- if .Values.nats.credsKey }}
- {name: FLEETSTREAM_CREDS, value: /etc/fleetstream/nats/{{ .Values.nats.credsKey }}}
{{- else if .Values.auth.enabled }}
- {name: FLEETSTREAM_CREDS, value: /data/admin.creds}
{{- end }}
{{- with .Values.nats.caKey }}
- {name: FLEETSTREAM_CA, value: /etc/fleetstream/nats/{{ . }}}
{{- end }}
{{- with .Values.sql.existingSecret }}
- name: FLEETSTREAM_SQL
  valueFrom:
    secretKeyRef: {name: {{ include "hub.text" . | quote }}, key: url}
{{- end }}
{{- range .Values.extraEnv }}
- {{ toJson . }}
{{- end }}
{{- end }}
