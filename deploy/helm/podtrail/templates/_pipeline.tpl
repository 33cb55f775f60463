{{/* The one pipeline file that every command reads. */}}
{{- define "podtrail.pipeline" -}}
{{- $file := deepCopy .Values.pipeline }}
{{- $_ := set $file "kafka" (pick .Values.kafka "brokers" "topic" "settings") }}
{{- with .Values.kafka.login }}
{{- $_ = set $file.kafka "login" . }}
{{- end }}
{{- $_ = set $file "lake" (.Values.lake.url | default "/var/lib/podtrail/lake") }}
{{- toYaml $file }}
{{- with .Values.collect }}
{{- if .enabled }}
collect:
  tls:
    certificate: /run/secrets/podtrail/tls/tls.crt
    key: /run/secrets/podtrail/tls/tls.key
    {{- if .clientCaSecret }}
    client_ca: /run/secrets/podtrail/clients/ca.crt
    {{- end }}
  clusters:
    {{- range $name, $cluster := .clusters }}
    {{ quote $name }}:
      {{- with $cluster.tokenKey }}
      {{- $_ := required "a cluster with a tokenKey needs collect.tokenSecret" $.Values.collect.tokenSecret }}
      token: {file: {{ printf "/run/secrets/podtrail/tokens/%s" . | quote }}}
      {{- end }}
      {{- with $cluster.clientName }}
      {{- $_ := required "a cluster with a clientName needs collect.clientCaSecret" $.Values.collect.clientCaSecret }}
      client_name: {{ quote . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
