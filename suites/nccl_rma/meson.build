suite_sources += files('bench.c', 'host.c', 'suite.c')
