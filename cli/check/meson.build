tenon_sources += files('buffers.c', 'command.c', 'generic.c', 'report.c', 'runner.c')
