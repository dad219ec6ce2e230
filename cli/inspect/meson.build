tenon_sources += files('command.c', 'devices.c', 'hosts.c', 'print.c')
