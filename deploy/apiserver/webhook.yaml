# For --audit-webhook-config-file: sends audit events to `podtrail collect`. Paths are relative to this file.
apiVersion: v1
kind: Config
current-context: podtrail
contexts:
  - name: podtrail
    context: {cluster: podtrail, user: podtrail}
clusters:
  - name: podtrail
    cluster:
      # Put in the collector's address; an API server cannot usually resolve a Service's name. The path names the cluster.
      server: https://192.0.2.10:8443/audit/prod
      # The name in the collector's certificate, and that certificate or its authority.
      tls-server-name: podtrail-collect
      certificate-authority: tls.crt
users:
  - name: podtrail
    user:
      # Or client-certificate and client-key.
      tokenFile: token
