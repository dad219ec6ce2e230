witness_dep = declare_dependency(
  link_with: static_library('witness', 'witness.c', include_directories: root_inc),
  dependencies: [cmocka_dep, threads_dep],
  include_directories: root_inc,
)
transport_rig_dep = declare_dependency(
  link_with: static_library('transport-rig', 'rig.c', dependencies: witness_dep),
  dependencies: witness_dep,
)

# By transport. Those that need a device are run by the tests that have one.
transport_tests = {}
foreach name, transport : transport_deps
  transport_tests += {
    name: executable('conformance-' + name, 'conformance.c', 'messages.c',
      dependencies: [transport_rig_dep, transport],
    ),
  }
endforeach

tcp_rig = [transport_rig_dep, transport_deps['tcp']]
test('tcp', transport_tests['tcp'], env: test_env, timeout: 120)
test('tcp-ipv6', transport_tests['tcp'], env: test_env + {'NCCL_SOCKET_FAMILY': 'AF_INET6'},
  timeout: 120,
)
test('tcp-paths', transport_tests['tcp'],
  env: test_env + {'NCCL_SOCKET_NTHREADS': '2', 'NCCL_NSOCKS_PERTHREAD': '2'},
  timeout: 120,
)
test('tcp-wire', executable('tcp-wire', 'tcp_wire.c', dependencies: tcp_rig), env: test_env,
  timeout: 120,
)
test('tcp-messages', executable('tcp-messages', 'tcp_messages.c', dependencies: tcp_rig),
  env: test_env, suite: 'threads', timeout: 120,
)
test('tcp-sockets', executable('tcp-sockets', 'sockets.c', dependencies: tcp_rig), env: test_env)
test('tcp-threads', executable('tcp-threads', 'threads.c', dependencies: tcp_rig), env: test_env,
  suite: 'threads', timeout: 120,
)
test('interfaces',
  executable('interfaces', 'interfaces.c', dependencies: [cmocka_dep, handshake_dep]),
)
