tenon_sources += files('command.c', 'devices.c', 'files.c', 'hosts.c', 'print.c')
