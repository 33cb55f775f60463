# Ships the API server's audit log to Kafka. Write in your brokers below, and
# give the topic max.message.bytes=16777216.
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
    # Since 0.57 Vector does not expand environment variables here.
    bootstrap_servers: kafka-0.example.com:9092,kafka-1.example.com:9092
    topic: audit
    # Each message is the line as it was written.
    encoding: {codec: text}
    compression: zstd
    # The position in the file moves only once Kafka has the line, however long that takes. So an outage loses
    # nothing while the rotated files are kept, uncompressed: see --audit-log-maxbackup.
    acknowledgements: {enabled: true}
    message_timeout_ms: 0
    librdkafka_options:
      message.max.bytes: "16777216"
      enable.idempotence: "true"
