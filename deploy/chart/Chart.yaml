apiVersion: v2
name: kube-extender
description: A second kube-scheduler with kube-extender as its sidecar
type: application
kubeVersion: ">=1.29.0-0"  # for sidecar containers
version: 0.2.0
appVersion: 0.2.0
