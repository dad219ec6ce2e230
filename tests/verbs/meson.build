if 'verbs' not in transport_deps
  subdir_done()
endif

verbs_rig = [transport_rig_dep, transport_deps['verbs']]
test('verbs-settings', executable('verbs-settings', 'settings.c', dependencies: verbs_rig),
  env: test_env,
)

test('verbs-devices', executable('verbs-devices', 'devices.c', dependencies: verbs_rig),
  env: test_env,
)

test('verbs-fuzz',
  executable('verbs-fuzz', 'fuzz.c', '../../backends/transport/verbs/incoming.c',
    dependencies: witness_dep,
  ),
)

# The guest sees the build folder, where tests start, and the sources.
rxe_vm = find_program(meson.project_source_root() / 'tools' / 'rxe-vm')
verbs_plugin = net_plugins['verbs']
guest_env = test_env + {
  'RXE_VM_SHARE': meson.project_source_root(),
  'RXE_VM_TIMEOUT': '870',
  'RXE_VM_ENV': 'PLUGIN',
  'PLUGIN': verbs_plugin.full_path(),
}

test('verbs', rxe_vm,
  args: [
    files('run-each'),
    transport_tests['verbs'],
    'NCCL_IB_QPS_PER_CONNECTION=3', 'NCCL_IB_SPLIT_DATA_ON_QPS=1', transport_tests['verbs'],
    executable('verbs-adapter', 'adapter.c', 'guest.c', dependencies: verbs_rig),
    executable('verbs-paths', 'paths.c', 'guest.c', dependencies: verbs_rig),
    executable('verbs-threads', '../transport/threads.c', dependencies: verbs_rig),
    executable('verbs-net', 'net.c', dependencies: net_host_dep),
    'NCCL_SOCKET_RETRY_CNT=2', rma_slots_test,
    # Last, since it changes the guest's addresses.
    executable('verbs-outages', 'outages.c', 'guest.c', dependencies: verbs_rig),
  ],
  env: guest_env, depends: verbs_plugin, suite: 'guest', timeout: 900, priority: 10,
)
test('verbs-check', rxe_vm,
  args: [test_lua.full_path(), busted_args, files('check_spec.lua')],
  env: guest_env, depends: [tenon, verbs_plugin], suite: ['guest', 'nosan'], timeout: 900,
  priority: 10,
)
