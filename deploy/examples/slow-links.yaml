# Limits for sites behind slow links, and a group for each carrier.
#
#   fleetstream publish -f deploy/examples/slow-links.yaml
#   fleetstream label shop-12 carrier=satellite
#
# By default a cluster is Unknown after 40 seconds without a probe, which suits fibre.
type: policy
name: lte
selector: carrier=lte
# A cell handover or a modem's restart takes about a minute.
silenceLimit: 2m
---
type: policy
name: satellite
selector: carrier=satellite
# Rain takes a dish offline for minutes.
silenceLimit: 5m
# A site visit is costly, so be sure of a failure before showing it, and of a recovery too.
failureThreshold: 2m
successThreshold: 1m
---
# When 10 or more of a group's clusters, and 55% of them, are silent, the group turns Disrupted.
# That is one alert for the carrier in place of one for each site.
type: group
name: lte
selector: carrier=lte
---
type: group
name: satellite
selector: carrier=satellite
