subdir('rma')

# One library per transport, with the net face and the RMA face. The traced ones are for tests.
net_plugins = {}
traced_net_plugins = {}
foreach name, transport : transport_deps
  sources = files('common.c', 'net.c')
  net_plugins += {name: shared_library('nccl-net-tenon-' + name, sources,
    dependencies: [transport, shims_dep['nccl_net'], get_variable('nccl_rma_face_dep', [])],
    kwargs: installed_plugin,
  )}
  traced_net_plugins += {name: shared_module('nccl-net-traced-' + name, sources,
    dependencies: [transport, traced_shims_dep['nccl_net'], get_variable('traced_nccl_rma_face_dep', [])],
    gnu_symbol_visibility: 'hidden',
    build_by_default: false,
  )}
endforeach
