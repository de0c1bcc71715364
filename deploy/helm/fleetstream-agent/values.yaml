image:
  # Build it from deploy/Dockerfile with --target agent, and push it to your registry.
  repository: fleetstream-agent
  tag: latest
  pullPolicy: IfNotPresent
  pullSecrets: []

# The hub, such as tls://hub.example.com:4222. Required.
nats: ""
# A Secret that holds the file from `fleetstream enroll`, under credsKey.
existingSecret: ""
credsKey: site.creds
# The key in that Secret of certificates that sign the hub's, if the credentials do not carry them.
caKey: ""
# Needed only without credentials, which name the cluster.
cluster: ""
# The shard, if it is not main and no credentials name it.
shard: ""

# Resources whose conditions to report, each as PLURAL.GROUP, such as deployments.apps; the core
# group is "core". The agent is allowed to list and watch these, nodes and EndpointSlices.
watch: []
# Report what the pods of each node request. It allows the agent to list and watch pods.
requests: false
interval: 10s
outboxSize: 64MiB
extraArgs: []
extraEnv: []

# Without a volume, what waits in the outbox is lost with the pod. With one that is local to a node,
# the agent cannot move when that node fails.
persistence:
  enabled: true
  size: 256Mi
  storageClass: ""

resources:
  requests: {cpu: 10m, memory: 48Mi}
  limits: {memory: 256Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
