apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podtrail.metadata" (merge (dict "component" "pipeline") .) | nindent 2 }}
data:
  pipeline.yaml: |
    {{- include "podtrail.pipeline" . | nindent 4 }}
