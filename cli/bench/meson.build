tenon_sources += files('bench.c', 'host.c', 'measure.c', 'net.c', 'peers.c', 'report.c', 'rma.c')
tenon_deps += ranks_dep
