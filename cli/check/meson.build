tenon_sources += files(
  'buffers.c', 'calls.c', 'command.c', 'generic.c', 'junit.c', 'report.c', 'runner.c', 'stack.c',
  'structs.c', 'table.c',
)
