suite_sources += files('suite.c')
