# Count a Deployment's failed rollout against it.
#
#   fleetstream publish -f deploy/examples/deployments.yaml
#
# By default a Deployment is judged by Available, which stays True while the old pods serve.
# With Progressing too, one that has passed its progress deadline is not ready.
type: policy
name: deployments
kinds:
  Deployment:
    conditions: [Available, Progressing]
