type: policy
name: satellite
selector: carrier=satellite
failureThreshold: 90s
