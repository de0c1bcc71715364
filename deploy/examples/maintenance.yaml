# A planned window. Set its times, then:
#
#   fleetstream publish -f deploy/examples/maintenance.yaml
#
# Inside the window the clusters' Maintenance condition is True and their alerts are muted.
# Ready and Healthy go on telling the truth. To end it early, publish its name with "deleted: true".
type: maintenance
name: eu-north-routers
# Either a selector, or one cluster as in "cluster: shop-12".
selector: region=eu-north
# Without start it begins now, and without end it lasts until it is deleted.
start: 2030-01-15T02:00:00+01:00
end: 2030-01-15T04:00:00+01:00
# The message of the Maintenance condition.
reason: Router firmware upgrade
