# How to judge what Flux deploys.
#
#   fleetstream publish -f deploy/examples/flux.yaml
#
# Flux objects need no policy to be judged: Ready is their verdict, Stalled overrules it, and a
# cluster stays Healthy through a rollout of up to 5 minutes. This file fits that to each kind.
type: policy
name: flux
# No selector, so it applies to every cluster.
kinds:
  # A slow image pull is not news: KustomizationReady holds for 10 minutes.
  Kustomization:
    grace: 10m
  # A release whose tests fail is not ready, even where Flux is told to ignore them.
  # Of these conditions, those that a release does not have are left out.
  HelmRelease:
    conditions: [Ready, Released, TestSuccess]
    grace: 15m
  # A site that cannot fetch still runs what it has, so sources get an hour.
  GitRepository:
    grace: 1h
  OCIRepository:
    grace: 1h
---
# Canaries take each release first, and their failures show at once. Policies are resolved field
# by field, so the other kinds above still apply to them.
type: policy
name: flux-canary
selector: ring=canary
priority: 10
kinds:
  Kustomization:
    grace: 0s
---
# The canaries' counts, in one event: fleetstream get groups canary
type: group
name: canary
selector: ring=canary
