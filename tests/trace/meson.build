trace_mock = files('mock.c')

trace_player = executable('player', 'player.c', trace_mock,
  dependencies: traced_shims_dep['nccl_net'],
  include_directories: root_inc,
)

probe_family = custom_target('generate-probe',
  output: ['probe.h', 'probe_shims.c', 'probe_layers.c'],
  command: [test_lua, tenon_gen_script, 'generate', meson.current_source_dir() / 'probe',
    '--output', '@OUTDIR@', '--depfile', '@DEPFILE@'],
  depfile: 'probe.d',
)
probe_host = executable('probe-host', 'probe.c', trace_mock, probe_family,
  c_args: '-DTENON_LAYERS',
  dependencies: traced_shims_dep['nccl_net'],
  include_directories: root_inc,
)

profiled = files('profiled.c')
trace_job = executable('job', 'job.c', profiled,
  dependencies: [dl_dep, header_dep['nccl_profiler']],
  include_directories: root_inc,
)
job_env = test_env + {
  'PROFILER': profiler_plugin.full_path(),
  'TRACED_TCP_NET': traced_net_plugins['tcp'].full_path(),
}

foreach name, suites : {
  'record': [], 'validate': [], 'fault': [], 'pending': [], 'views': [], 'probe': [],
  'threads': ['threads'], 'contract': ['nosan'], 'runs': [], 'collectives': [],
  'verdicts': ['nosan'],
}
  test('trace-' + name, test_lua,
    args: [busted_args, files(name + '_spec.lua')],
    depends: [tenon, trace_player, probe_host, trace_job, profiler_plugin, traced_net_plugins['tcp']],
    env: job_env,
    suite: suites,
    timeout: 600,
  )
endforeach

test('trace-nvidia', nvidia_found ? test_lua : find_program('sh'),
  args: nvidia_found ? [busted_args, files('nvidia_spec.lua')] : skip_without_nccl,
  depends: [tenon, demo, nccl_host, traced_net_plugins['tcp']],
  env: nvidia_env + {
    'DEMO': demo.full_path(),
    'TRACED_TCP_NET': traced_net_plugins['tcp'].full_path(),
  },
  suite: 'nosan',
  timeout: 180,
)

test('trace-real-nccl', nvidia_found ? test_lua : find_program('sh'),
  args: nvidia_found ? [busted_args, files('real_nccl_spec.lua')] : skip_without_nccl,
  depends: [tenon, nccl_rig, profiler_plugin, traced_net_plugins['tcp']],
  env: rig_env + {'PROFILER': profiler_plugin.full_path()},
  suite: 'nosan',
  timeout: 600,
)

traced_libraries = []
foreach name : ['traced-one', 'traced-two']
  traced_libraries += shared_module(name, trace_mock,
    c_args: '-DMOCK_IS_LIBRARY',
    dependencies: traced_shims_dep['nccl_net'],
    gnu_symbol_visibility: 'hidden',
    include_directories: root_inc,
  )
endforeach
test('trace-libraries',
  executable('libraries', 'libraries.c',
    dependencies: [cmocka_dep, dl_dep, threads_dep, header_dep['nccl_net']],
    include_directories: root_inc,
  ),
  args: traced_libraries,
  env: {'ASAN_OPTIONS': 'detect_odr_violation=0'}, # both export the same tables, as plugins do
  timeout: 120,
)

test('trace-fuzz',
  executable('fuzz', 'fuzz.c', trace_sources,
    dependencies: [cmocka_dep, json_dep, runtime_dep],
    include_directories: root_inc,
  ),
  args: files('format-1.tenon', 'format-2/calls.tenon', 'format-2/rank-0.tenon', 'format-2/rank-1.tenon'),
  timeout: 120,
)

lttng_dep = dependency('lttng-ust', required: false, include_type: 'system')
if lttng_dep.found()
  benchmark('trace-calls', find_program('bench-calls'),
    args: executable('bench-calls-program', 'bench_calls.c',
      dependencies: [lttng_dep, host_shims_dep['nccl_net']],
      include_directories: root_inc,
    ),
    timeout: 120,
  )
endif
benchmark('trace-collectives',
  executable('bench-collectives', 'bench_collectives.c', profiled,
    dependencies: [dl_dep, header_dep['nccl_profiler']],
    include_directories: root_inc,
  ),
  args: profiler_plugin,
  timeout: 120,
)
benchmark('trace-reader', find_program('bench-reader'), args: [tenon, trace_player], timeout: 120)
