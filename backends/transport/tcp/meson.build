transport_deps += {
  'tcp': declare_dependency(
    link_with: static_library('tenon-tcp',
      'connection.c', 'devices.c', 'group.c', 'helpers.c', 'input.c', 'liveness.c', 'matching.c',
      'output.c', 'pacing.c', 'paths.c', 'regions.c', 'setup.c', 'unsent.c', 'wire.c',
      dependencies: [handshake_dep, threads_dep],
      gnu_symbol_visibility: 'hidden',
    ),
    dependencies: [handshake_dep, threads_dep],
  ),
}
