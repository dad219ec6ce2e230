tenon_sources += files('suite.c')
