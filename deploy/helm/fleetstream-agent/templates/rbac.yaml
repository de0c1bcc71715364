apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
rules:
  - nonResourceURLs: [/readyz, /healthz, /version, /api, /api/*, /apis, /apis/*]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes{{ if .Values.requests }}, pods{{ end }}]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  {{- range .Values.watch }}
  {{- $name := splitn "." 2 (lower (trim .)) }}
  {{- $group := regexReplaceAll `^v\d+((alpha|beta)\d+)?(\.|$)` (default "" $name._1) "" }}
  {{- if not (regexMatch `^[a-z0-9-]+(\.[a-z0-9-]+)+$` (lower (trim .))) }}
    {{- fail (printf "watch: write %q as PLURAL.GROUP, such as deployments.apps, so that it can be granted" .) }}
  {{- else if and (eq $name._0 "secrets") (has $group (list "" "core")) }}
    {{- fail "watch: the agent never reads Secrets" }}
  {{- end }}
  - apiGroups: [{{ ternary "" $group (eq $group "core") | quote }}]
    resources: [{{ $name._0 | quote }}]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "agent.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "agent.name" . }}
    namespace: {{ .Release.Namespace }}
