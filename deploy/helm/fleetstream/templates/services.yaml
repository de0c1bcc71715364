apiVersion: v1
kind: Service
metadata:
  name: {{ include "hub.name" . }}
  {{- include "hub.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.http.annotations }}
spec:
  type: {{ .Values.service.http.type }}
  # With no other hub to turn to, a page that says its data is stale is better than none.
  publishNotReadyAddresses: {{ le (int .Values.replicas) 1 }}
  selector:
    {{- include "hub.selector" . | nindent 4 }}
  ports:
    - {name: {{ include "hub.scheme" . }}, port: {{ .Values.service.http.port }}, targetPort: http}
---
# Every hub, ready or not, for Prometheus to find.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "hub.name" . }}-pods
  {{- include "hub.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "hub.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8480, targetPort: http}
{{- if not .Values.nats.url }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "hub.name" . }}-nats
  {{- include "hub.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.nats.annotations }}
spec:
  type: {{ .Values.service.nats.type }}
  # /readyz fails while any projection lags, and that must not cut agents off.
  publishNotReadyAddresses: true
  selector:
    {{- include "hub.selector" . | nindent 4 }}
  ports:
    - {name: nats, port: {{ .Values.service.nats.port }}, targetPort: nats}
    {{- with .Values.service.nats.websocketPort }}
    - {name: websocket, port: {{ . }}, targetPort: websocket}
    {{- end }}
{{- end }}
