flagcx_sources = files('ipc.c', 'plugin.c', 'virtual.c')
flagcx_plugins = {}
foreach runtime, dep : one_device_deps
  flagcx_plugins += {runtime: shared_library('flagcx-device-tenon-' + runtime, flagcx_sources,
    c_args: f'-DTENON_ADAPTOR_NAME="Tenon @runtime@"',
    dependencies: [dep, dl_dep, shims_dep['flagcx_device']],
    kwargs: installed_plugin,
  )}
endforeach
