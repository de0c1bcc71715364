# A token that does not expire, for an agent outside the cluster. Deleting the Secret revokes it.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: fleetstream-agent
  namespace: fleetstream
  annotations:
    kubernetes.io/service-account.name: fleetstream-agent
