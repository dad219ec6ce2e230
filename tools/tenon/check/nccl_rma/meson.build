tenon_sources += files('host.c', 'suite.c')
