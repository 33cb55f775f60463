# Ships the API server's audit log to Kafka. Set KAFKA_BROKERS, and give the topic max.message.bytes=16777216.
data_dir: /var/lib/vector

sources:
  audit:
    type: file
    # Rotated files too. Vector knows a file by its first line, so it does not read one twice.
    include: [/var/log/kubernetes/audit/audit*.log]
    read_from: beginning
    oldest_first: true
    # With the default, 100 KiB, a longer line is discarded. podtrail reads events of up to 16 MiB.
    max_line_bytes: 16777216

sinks:
  kafka:
    type: kafka
    inputs: [audit]
    bootstrap_servers: ${KAFKA_BROKERS}
    topic: audit
    # Each message is the line as it was written.
    encoding: {codec: text}
    compression: zstd
    # The position in the file moves only once Kafka has the line, however long that takes.
    acknowledgements: {enabled: true}
    message_timeout_ms: 0
    librdkafka_options:
      message.max.bytes: "16777216"
      enable.idempotence: "true"
