type: policy
name: satellite
selector: carrier=satellite
priority: 10
failureThreshold: 90s
