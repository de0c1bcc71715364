# An Alertmanager configuration in which one fault is one notification, on however many sites.
# Copy the route for Fleet alerts into yours, and give the receivers their pager and chat.
route:
  receiver: fleet-tickets
  routes:
    - matchers: ['alertname=~"Fleet(Cluster|Group).*"']
      group_by: [alertname, fleet_cause]
      # Long enough for the rest of a wave to join its first site.
      group_wait: 1m
      group_interval: 10m
      routes:
        - matchers: [severity=critical]
          receiver: fleet-pager
receivers:
  - name: fleet-tickets
  - name: fleet-pager
