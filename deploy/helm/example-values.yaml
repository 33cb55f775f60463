# The least that the chart needs, for one cluster and a lake in S3. podtrail/values.yaml has every value.
image:
  repository: registry.example.com/podtrail

kafka:
  brokers: kafka.example.com:9092

lake:
  url: s3://example-bucket/podtrail
  secret: podtrail-s3

collect:
  tlsSecret: podtrail-tls
  tokenSecret: podtrail-tokens
  clusters:
    prod: {tokenKey: prod}
