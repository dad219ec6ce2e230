nccl_net_sources = files('common.c', 'net.c')
family_sources = {
  'nccl_net': files('net.c', 'net_export.c'),
  'nccl_rma': files('rma/plugin.c', 'rma/operations.c', 'rma/team.c'),
  'nccl_gin': [],
}

# NCCL takes any one-sided tables that it finds in the net library, and registers GPU memory with
# them. TCP cannot reach that, so its tables are in a library that a job has to name.
nccl_libraries = {
  'net': {'tcp': ['nccl_net'], 'verbs': ['nccl_net', 'nccl_rma', 'nccl_gin']},
  'rma': {'tcp': ['nccl_rma', 'nccl_gin']},
}

# Each is also installed under the name that RCCL opens.
#
# By transport. The traced ones are for tests.
net_plugins = {}
rma_plugins = {}
traced_net_plugins = {}
traced_rma_plugins = {}
foreach kind, libraries : nccl_libraries
  foreach name, transport : transport_deps
    if name not in libraries
      continue
    endif
    sources = files('common.c')
    plain = [transport, header_dep['nccl_net'], threads_dep]
    traced = plain
    foreach family : libraries[name]
      sources += family_sources[family]
      plain += shims_dep[family]
      traced += traced_shims_dep[family]
    endforeach
    plugin = {name: shared_library('nccl-@0@-tenon-@1@'.format(kind, name), sources,
      dependencies: plain,
      kwargs: installed_plugin,
    )}
    traced_plugin = {name: shared_module('nccl-@0@-traced-@1@'.format(kind, name), sources,
      dependencies: traced,
      gnu_symbol_visibility: 'hidden',
      build_by_default: false,
    )}
    install_symlink('librccl-@0@-tenon-@1@.so'.format(kind, name),
      pointing_to: 'libnccl-@0@-tenon-@1@.so.0'.format(kind, name),
      install_dir: get_option('libdir'),
    )
    if 'nccl_net' in libraries[name]
      net_plugins += plugin
      traced_net_plugins += traced_plugin
    endif
    if 'nccl_rma' in libraries[name]
      rma_plugins += plugin
      traced_rma_plugins += traced_plugin
    endif
  endforeach
endforeach

# NCCL unloads it with its last communicator. Staying keeps a process to one trace file.
profiler_plugin = shared_library('nccl-profiler-tenon', 'profiler.c',
  dependencies: traced_shims_dep['nccl_profiler'],
  link_args: '-Wl,-z,nodelete',
  kwargs: installed_plugin,
)
