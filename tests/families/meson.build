test('families-layouts', test_lua,
  args: [busted_args, files('layouts_spec.lua')],
  depends: stub_plugins['nccl_net'],
  env: test_env,
  suite: 'nosan',
  timeout: 120,
)

# A plugin and a host of each version, each compiled against that version alone.
net_mocks = []
foreach version : range(2, 13)
  net_mocks += static_library('net-mock-v@0@'.format(version), 'nccl_net/plugin.c', 'nccl_net/host.c',
    c_args: '-DV=@0@'.format(version),
    dependencies: header_dep['nccl_net'],
    include_directories: root_inc,
  )
endforeach
foreach name : ['setup', 'traffic']
  test('nccl_net-shims-' + name,
    executable('net_' + name + '_test', 'nccl_net/pair.c', 'nccl_net' / name + '_test.c',
      dependencies: [cmocka_dep, traced_shims_dep['nccl_net']],
      include_directories: root_inc,
      link_with: net_mocks,
    ),
    suite: name == 'setup' ? ['threads'] : [],
    timeout: 120,
  )
endforeach

benchmark('shims', executable('shim_bench', 'nccl_net/shim_bench.c', dependencies: shims_dep['nccl_net']))

subdir('nccl_profiler')
subdir('nccl_tuner')

one_sided_mocks = []
foreach name, flags : {
  'gin-v11': ['-DV=11'],
  'gin-v12': ['-DV=12'],
  'gin-v13': ['-DV=13'],
  'gin-v14': ['-DV=14'],
  'gin-v15': ['-DV=15'],
  'rma-v14': ['-DV=14', '-DRMA'],
  'rma-v15': ['-DV=15', '-DRMA'],
  'rma-v16': ['-DV=16', '-DRMA'],
  'rma-v17': ['-DV=17', '-DRMA'],
}
  one_sided_mocks += static_library('mock-' + name, 'one_sided/version.c',
    c_args: flags,
    dependencies: header_dep['nccl_rma'],
    include_directories: root_inc,
  )
endforeach

collnet_mocks = []
foreach version : range(3, 13)
  collnet_mocks += static_library('collnet-mock-v@0@'.format(version), 'nccl_collnet/version.c',
    c_args: '-DV=@0@'.format(version),
    dependencies: [cmocka_dep, header_dep['nccl_collnet']],
    include_directories: root_inc,
  )
endforeach
foreach name, source : {'collnet': 'nccl_collnet/collnet_test.c', 'env': 'env_test.c'}
  test('families-' + name, executable(name + '_test', source,
    dependencies: [cmocka_dep, traced_shims_dep['nccl_' + name]],
    include_directories: root_inc,
    link_with: name == 'collnet' ? collnet_mocks : [],
  ))
endforeach

subdir('nccl_suites')

stubs = []
stub_flags = []
family_list = ''
all_shims = []
foreach family : families
  stubs += stub_plugins[family]
  stub_flags += '--include=@0@.h'.format(family)
  family_list += 'TENON_FAMILY(@0@),'.format(family)
  all_shims += host_shims_dep[family]
endforeach
foreach name, source : {
  'one_sided': 'one_sided/one_sided_test.c',
  'flagcx': 'flagcx_test.c',
  'realm': 'realm_test.c',
  'yaksa': 'yaksa_test.c',
  'stubs': 'stubs_test.c',
}
  test('families-' + name,
    executable(name + '_test', source,
      c_args: name == 'stubs' ? stub_flags + ['-DFAMILIES=' + family_list] : [],
      dependencies: [cmocka_dep, all_shims],
      include_directories: root_inc,
      link_with: name == 'one_sided' ? one_sided_mocks : [],
    ),
    args: name == 'stubs' ? stubs : [],
  )
endforeach
