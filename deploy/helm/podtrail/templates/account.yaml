apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podtrail.metadata" (merge (dict "component" "lake") .) | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
