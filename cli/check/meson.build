tenon_sources += files('buffers.c', 'calls.c', 'command.c', 'generic.c', 'report.c', 'runner.c', 'structs.c')
