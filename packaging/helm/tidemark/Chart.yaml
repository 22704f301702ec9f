apiVersion: v2
name: tidemark
description: A message broker that stock Apache RocketMQ clients use unchanged
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0" # for a pod's index as a label, and a pause before it stops
