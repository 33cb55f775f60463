apiVersion: v2
name: podtrail
description: Rebuilds and checks Kubernetes pod specs from audit logs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
