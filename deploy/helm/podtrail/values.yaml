# The chart creates no Secret and takes no secret value: it refers to Secrets in the release's namespace by name.

image:
  # Required. No image is published: build deploy/Dockerfile and push it to a registry of yours.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

kafka:
  # Required. HOST:PORT, with commas between them.
  brokers: ""
  # It must exist.
  topic: audit
  # A Secret whose keys become files in /run/secrets/podtrail/kafka.
  secret: ""
  # librdkafka's settings. A password must be a reference:
  #   security.protocol: SASL_SSL
  #   ssl.ca.location: /run/secrets/podtrail/kafka/ca.crt
  #   sasl.mechanism: SCRAM-SHA-512
  #   sasl.username: podtrail
  #   sasl.password: {file: /run/secrets/podtrail/kafka/password}
  settings: {}

# Set either `url` or `claim`.
lake:
  # s3://BUCKET/PREFIX
  url: ""
  # A Secret whose keys become variables: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For a role, see serviceAccount.
  secret: ""
  # AWS_REGION, AWS_ENDPOINT and the like.
  env: {}
  # A PersistentVolumeClaim that exists. `stream` then has one replica, and `compact` runs on its node.
  claim: ""

# Further keys of the pipeline file, such as `exceptions`, `checks`, `clusters` and `stream`.
pipeline:
  log_format: json

collect:
  # Switch it off if a shipper fills the topic.
  enabled: true
  replicas: 2
  # Required. A Secret with tls.crt and tls.key. A renewed certificate is used without a restart.
  tlsSecret: ""
  # Required. The clusters that may write, each with a key of tokenSecret, the name in its client certificate, or both:
  #   prod-eu: {tokenKey: prod-eu}
  #   prod-us: {clientName: prod-us-apiserver}
  clusters: {}
  # A Secret with the tokens. Restart the collectors after changing it.
  tokenSecret: ""
  # A Secret with ca.crt, the authority of the client certificates.
  clientCaSecret: ""
  service:
    type: ClusterIP
    port: 8443
    annotations: {}
  # While Kafka is away, a collector holds up to 256 MiB of batches.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 768Mi}

stream:
  # Under `shard_by: topic`, the default, replicas beyond the first stand by.
  replicas: 1
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}

compact:
  enabled: true
  schedule: "17 3 * * *"
  # Drop the days that are older than this, such as 90d. The default keeps them all.
  retain: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

# The account of `stream` and `compact`, for a cloud role that may use the lake. It has no rights in the cluster.
serviceAccount:
  annotations: {}

# For every pod.
podAnnotations: {}
nodeSelector: {}
tolerations: []
