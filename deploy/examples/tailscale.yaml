# How to judge the objects of the Tailscale Kubernetes operator.
#
#   fleetstream publish -f deploy/examples/tailscale.yaml
#
# These objects need no policy to be judged. This file shortens their grace, and asks less of two
# kinds than the built-in rules do.
type: policy
name: tailscale
kinds:
  # A subnet router may be the only way into a site, so its failure shows after one minute.
  Connector:
    conditions: [ConnectorReady]
    grace: 1m
  # ProxyGroupReady needs every replica; ProxyGroupAvailable needs one. A group that has lost a
  # replica still carries traffic, so only the second counts.
  ProxyGroup:
    conditions: [ProxyGroupAvailable]
    grace: 1m
  # A ProxyClass is only configuration: its last verdict stands while the operator catches up
  # with an edit, instead of turning Unknown with the reason Stale.
  ProxyClass:
    conditions: [ProxyClassReady]
    anyGeneration: true
