apiVersion: v2
name: fleetstream
description: The hub that tells which of many Kubernetes clusters are healthy, and why
version: 0.1.0
kubeVersion: ">=1.21.0-0"
