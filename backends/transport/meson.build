handshake_dep = declare_dependency(
  link_with: static_library('tenon-handshake',
    'caller.c', 'interfaces.c', 'listener.c', 'sockets.c', 'variables.c',
    dependencies: log_dep,
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: log_dep,
)

# By name. Each defines the functions of transport.h, so a program links exactly one.
transport_deps = {}
subdir('tcp')
subdir('verbs')
