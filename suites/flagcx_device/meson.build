suite_sources += files('memory.c', 'streams.c', 'suite.c')
