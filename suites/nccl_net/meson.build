suite_sources += files(
  'bench.c', 'calls.c', 'host.c', 'traffic.c',
  'connection_rules.c', 'device_rules.c', 'message_rules.c', 'suite.c',
)
