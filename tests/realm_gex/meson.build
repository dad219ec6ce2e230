test('ranks-without-pmix',
  executable('ranks-without-pmix', 'ranks_without_pmix.c', '../../backends/ranks.c',
    dependencies: [cmocka_dep, log_dep],
  ),
)

test('realm-fuzz',
  executable('realm-fuzz', 'fuzz.c', '../../backends/realm_gex/messages.c',
    dependencies: [witness_dep, header_dep['realm_gex'], realm_abi],
  ),
)

if not (find_program('orterun', required: false).found() and pmix_dep.found())
  test('realm', find_program('sh'), args: ['-c', 'echo "needs PMIx and Open MPI 4"; exit 77'])
  subdir_done()
endif

launch = find_program('launch')
realm_env = test_env + {
  'LSAN_OPTIONS': 'suppressions="@0@"'.format(meson.current_source_dir() / 'pmix.supp'),
}
realm_job_dep = declare_dependency(
  link_with: static_library('realm-job', 'job.c',
    dependencies: header_dep['realm_gex'],
    include_directories: root_inc,
  ),
  dependencies: [header_dep['realm_gex'], dl_dep],
  include_directories: root_inc,
)

# The TCP library with the layer, a mock network device, and little patience for ranks that have exited.
realm_mock = shared_module('realm-gex-mock', realm_sources, 'mock_network.c',
  c_args: ['-DCONDUIT=GEX_WRAPPER_CONDUIT_OFI', '-DEXIT_PATIENCE_SECONDS=1'],
  link_args: '-Wl,--wrap=transport_device,--wrap=transport_register,--wrap=transport_post',
  dependencies: [realm_deps, realm_gpu_deps, transport_deps['tcp'], traced_shims_dep['realm_gex']],
  gnu_symbol_visibility: 'hidden',
)
realm_scenarios = executable('scenarios', 'scenarios.c',
  dependencies: [realm_job_dep, threads_dep],
)

test('realm-jobs', test_lua, args: [busted_args, files('jobs_spec.lua')], env: realm_env,
  depends: [realm_plugins['tcp'], realm_mock, realm_scenarios], timeout: 600,
)
foreach runtime : gpus.keys()
  test('realm-' + runtime + '-stand-in', test_lua, args: [busted_args, files('gpu_spec.lua')],
    env: realm_env + {'GPU_RUNTIME': runtime, 'GPU_LIBRARY': gpu_stand_ins[runtime][0].full_path()},
    depends: [realm_mock, realm_scenarios, gpu_stand_ins[runtime]], suite: 'stand-in', timeout: 300,
  )
endforeach

realm_broken = shared_module('realm-gex-broken', 'broken.c',
  dependencies: [header_dep['realm_gex'], dl_dep],
  gnu_symbol_visibility: 'hidden',
)
test('realm-suite', test_lua, args: [busted_args, files('suite_spec.lua')], env: realm_env,
  depends: [tenon, realm_plugins['tcp'], realm_broken], suite: 'nosan', timeout: 600,
)
test('realm-layer', test_lua, args: [busted_args, files('layer_spec.lua')], env: realm_env,
  depends: [tenon, realm_mock, realm_scenarios], timeout: 600,
)

foreach ranks : ['1', '2', '5']
  test('realm-check-tcp-' + ranks, launch,
    args: [ranks, '--bind-to', 'none', tenon, 'check', '--timeout', '60', realm_plugins['tcp']],
    env: realm_env, suite: ranks == '5' ? [] : 'threads', timeout: 600,
  )
endforeach

if 'verbs' in realm_plugins
  test('realm-check-verbs-2', find_program(meson.project_source_root() / 'tools' / 'rxe-vm'),
    args: [files('on-verbs', 'launch'), tenon, realm_scenarios, realm_plugins['verbs']],
    env: test_env + {'RXE_VM_SHARE': meson.project_source_root(), 'RXE_VM_TIMEOUT': '570'},
    suite: ['guest', 'nosan'], timeout: 600, priority: 10,
  )
endif

benchmark('realm-memory', test_lua,
  args: [
    files('bench_memory.lua', 'launch'),
    executable('bench-memory', 'bench_memory.c', dependencies: realm_job_dep),
    realm_plugins['tcp'],
  ],
  env: test_env, timeout: 120,
)

realm_mpi_dep = dependency('ompi-c', required: false, include_type: 'system')
if realm_mpi_dep.found()
  benchmark('realm-mpi', launch,
    args: [
      '2', '--bind-to', 'core:overload-allowed', '--mca', 'mpi_yield_when_idle', '0',
      '--mca', 'pml', 'ob1', '--mca', 'btl', 'tcp,self', '--mca', 'btl_tcp_if_include', 'lo',
      executable('bench-mpi', 'bench_mpi.c', dependencies: [realm_job_dep, realm_mpi_dep]),
      realm_plugins['tcp'],
    ],
    timeout: 120,
  )
endif
