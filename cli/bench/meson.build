tenon_sources += files('bench.c', 'measure.c', 'peers.c', 'report.c')
tenon_deps += ranks_dep
