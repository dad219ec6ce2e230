tenon_sources += files('command.c', 'hosts.c', 'print.c')
