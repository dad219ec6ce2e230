# By transport.
flagcx_net_plugins = {}
foreach name, transport : transport_deps
  flagcx_net_plugins += {name: shared_library('flagcx-net-tenon-' + name,
    'plugin.c', nccl_net_sources,
    dependencies: [transport, threads_dep, shims_dep['flagcx_net']],
    kwargs: installed_plugin,
  )}
endforeach
