tcp_rma_plugin = rma_plugins['tcp']

rma_slots_test = executable('rma-slots', 'slots.c',
  dependencies: [net_host_dep, header_dep['nccl_rma'], header_dep['nccl_gin']],
)
test('rma-slots', rma_slots_test,
  env: test_env + {'PLUGIN': tcp_rma_plugin.full_path(), 'NCCL_SOCKET_RETRY_CNT': '2'},
  depends: tcp_rma_plugin,
  suite: 'threads',
  timeout: 180,
)

flawed_rma = shared_module('flawed-rma', 'flawed.c',
  c_args: '-DSOUND_PLUGIN="@0@"'.format(tcp_rma_plugin.full_path()),
  dependencies: [header_dep['nccl_rma'], dl_dep],
)
test('rma-check', test_lua,
  args: [busted_args, files('check_spec.lua')],
  env: test_env + {'TCP_PLUGIN': tcp_rma_plugin.full_path(), 'FLAWED_RMA': flawed_rma.full_path()},
  depends: [tenon, tcp_rma_plugin, flawed_rma],
  timeout: 300,
)
