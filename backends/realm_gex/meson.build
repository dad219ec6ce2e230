ranks_dep = declare_dependency(
  link_with: static_library('tenon-ranks', '../ranks.c', pmix_dep.found() ? '../launcher.c' : [],
    c_args: pmix_dep.found() ? '-DTENON_HAVE_PMIX' : [],
    dependencies: [log_dep, pmix_dep],
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: log_dep,
)

realm_sources = files(
  'collectives.c', 'gpu.c', 'messages.c', 'network.c', 'peers.c', 'plugin.c', 'segments.c',
  'transfers.c',
)
realm_abi = declare_dependency(compile_args: '-DTENON_realm_gex_ABI=2')
realm_deps = [realm_abi, ranks_dep, threads_dep, dl_dep]

realm_gpu_deps = []
foreach name, runtime : device_deps
  realm_gpu_deps += name == 'host' ? [] : runtime
endforeach

# By transport. Realm has no conduit for TCP, and treats OFI as nothing special.
realm_plugins = {}
foreach name, transport : transport_deps
  realm_plugins += {
    name: shared_library('realm-gex-tenon-' + name, realm_sources,
      c_args: '-DCONDUIT=GEX_WRAPPER_CONDUIT_' + (name == 'verbs' ? 'IBV' : 'OFI'),
      dependencies: [realm_deps, realm_gpu_deps, transport, shims_dep['realm_gex']],
      kwargs: installed_plugin,
    ),
  }
endforeach
