suite_sources += files('host.c', 'startup.c', 'suite.c', 'traffic.c')
