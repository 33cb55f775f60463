{{/* The start of every object's name. A CronJob's whole name may have 52 characters. */}}
{{- define "podtrail.name" -}}
{{- ternary .Release.Name (printf "%s-podtrail" .Release.Name) (contains "podtrail" .Release.Name) | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{/* The templates from here on take the root context with a `component` added. */}}
{{- define "podtrail.selector" -}}
app.kubernetes.io/name: podtrail
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "podtrail.metadata" -}}
name: {{ include "podtrail.name" . }}-{{ .component }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "podtrail.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
