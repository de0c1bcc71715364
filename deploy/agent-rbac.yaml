# All that fleetstream-agent may do in a cluster. It writes nothing and reads no Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: fleetstream
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetstream-agent
  namespace: fleetstream
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetstream-agent
rules:
  # Probes, and looking up resources.
  - nonResourceURLs: [/readyz, /healthz, /version, /api, /api/*, /apis, /apis/*]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]

  # To name why a workload is not ready, and for --requests. Pods and Jobs stay in the cluster.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]

  # What it watches by default, where installed.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmrepositories, helmcharts, buckets]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets]
    verbs: [list, watch]

  # For --watch. Add a rule for any other resource that you name.
  - apiGroups: [tailscale.com]
    resources: [connectors, proxygroups, proxyclasses, dnsconfigs, recorders]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetstream-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetstream-agent
subjects:
  - kind: ServiceAccount
    name: fleetstream-agent
    namespace: fleetstream
