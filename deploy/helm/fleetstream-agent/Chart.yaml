apiVersion: v2
name: fleetstream-agent
description: Reports the health of one Kubernetes cluster to a fleetstream hub
version: 0.1.0
kubeVersion: ">=1.21.0-0"
