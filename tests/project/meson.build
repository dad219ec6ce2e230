faulty_plugin = shared_module('faulty', 'faulty_plugin.c',
  dependencies: [header_dep['nccl_net'], dl_dep],
)
test('demo', test_lua, args: [busted_args, files('demo_spec.lua')], env: test_env,
  depends: [demo, faulty_plugin, net_plugins['tcp']], timeout: 300)

test('reload',
  executable('reload_test', 'reload_test.c',
    dependencies: [cmocka_dep, header_dep['nccl_net'], dl_dep],
    include_directories: root_inc,
  ),
  # Freed blocks in the thread's cache would count as in use.
  env: test_env + {'GLIBC_TUNABLES': 'glibc.malloc.tcache_count=0'},
  workdir: meson.project_build_root(), timeout: 600)

test('links', test_lua, args: [busted_args, files('links_spec.lua')], env: test_env, suite: 'nosan')

foreach runtime, gpu : gpus
  test('toolkit-' + runtime, test_lua, args: [busted_args, files('toolkit_spec.lua')],
    env: test_env + {'RUNTIME': runtime, 'COMPILER': gpu['compile'][0].full_path()},
    suite: 'nosan', timeout: 300)
endforeach

traced_realm = shared_module('realm-gex-traced',
  objects: realm_plugins['tcp'].extract_all_objects(recursive: false),
  dependencies: [realm_deps, realm_gpu_deps, transport_deps['tcp'], traced_shims_dep['realm_gex']],
)
test('docs', test_lua, args: [busted_args, files('docs_spec.lua')],
  env: test_env + {
    'TRACED_NCCL_NET': traced_net_plugins['tcp'].full_path(),
    'TRACED_REALM': traced_realm.full_path(),
  },
  depends: [traced_net_plugins['tcp'], traced_realm],
  suite: ['nosan', 'slow'], priority: 10, timeout: 1800)

# Each of these makes a build of its own. They start first because they take longest.
foreach name : ['install', 'quickstart', 'regenerate']
  test(name, test_lua, args: [busted_args, files(name + '_spec.lua')], env: test_env,
    suite: ['nosan', 'slow'], priority: 10, timeout: 1800)
endforeach
