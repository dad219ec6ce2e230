suite_sources += files('host.c', 'suite.c')
