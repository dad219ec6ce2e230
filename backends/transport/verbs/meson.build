ibverbs_dep = dependency('libibverbs', version: '>= 1.12', required: get_option('verbs'))
if not ibverbs_dep.found()
  subdir_done()
endif

verbs_needs = [handshake_dep, ibverbs_dep, threads_dep]
transport_deps += {
  'verbs': declare_dependency(
    link_with: static_library('tenon-verbs',
      'connection.c', 'devices.c', 'group.c', 'incoming.c', 'outgoing.c', 'progress.c',
      'queue_pair.c', 'regions.c', 'settings.c', 'setup.c', 'sysfs.c',
      dependencies: verbs_needs,
      gnu_symbol_visibility: 'hidden',
    ),
    dependencies: verbs_needs,
  ),
}
