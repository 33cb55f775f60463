# Streams from Azure Event Hubs (Standard tier or above), through its Kafka endpoint:
#
#   export EVENT_HUBS_CONNECTION='Endpoint=sb://NAMESPACE.servicebus.windows.net/;SharedAccessKeyName=...'
#   podtrail stream --pipeline pipelines/event-hubs.yaml
#
# The settings follow Microsoft's guide for librdkafka. They have not been run against Event Hubs itself.

# lake: abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/podtrail

kafka:
  brokers: NAMESPACE.servicebus.windows.net:9093
  # The event hub.
  topic: audit
  settings:
    security.protocol: SASL_SSL
    sasl.mechanism: PLAIN
    # This very text, with its dollar sign.
    sasl.username: $ConnectionString
    sasl.password: {env: EVENT_HUBS_CONNECTION}
    # Azure closes a connection that has been idle for four minutes.
    socket.keepalive.enable: true
    metadata.max.age.ms: 180000
    session.timeout.ms: 30000
    # The guide does not say that Event Hubs has cooperative rebalancing.
    partition.assignment.strategy: range
    # The rest is for `podtrail collect`. Only the Premium and Dedicated tiers take compression, and only gzip.
    compression.type: none
    enable.idempotence: false
    request.timeout.ms: 30000
  # With Microsoft Entra Workload ID, leave out the three sasl settings, and use:
  # login:
  #   type: oidc
  #   token_url: https://login.microsoftonline.com/TENANT_ID/oauth2/v2.0/token
  #   client_id: CLIENT_ID
  #   client_assertion_file: /var/run/secrets/azure/tokens/azure-identity-token
  #   scope: https://NAMESPACE.servicebus.windows.net/.default
