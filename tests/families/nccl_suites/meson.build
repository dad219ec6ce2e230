# Plugins as a vendor ships them: each has one table, and no shims.
vendor_plugins = []
foreach name, plugin : {
  'env': ['env.c', 0],
  'collnet': ['collnet.c', 0],
  'profiler': ['profiler.c', 0],
  'tuner-v2': ['tuner.c', 2],
  'tuner-v3': ['tuner.c', 3],
  'tuner-v6': ['tuner.c', 6],
  'all': [['env.c', 'collnet.c', 'profiler.c', 'tuner.c', 'no_devices.c'], 2],
}
  vendor_plugins += shared_module('vendor-' + name, plugin[0],
    c_args: '-DTUNER_VERSION=@0@'.format(plugin[1]),
    dependencies: header_dep['nccl_net'],
    include_directories: root_inc,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

foreach name : ['flaws', 'vendor']
  test('nccl-suites-' + name, test_lua,
    args: [busted_args, files(name + '_spec.lua')],
    env: test_env + {'VENDOR_PLUGINS': meson.current_build_dir()},
    depends: [tenon, vendor_plugins],
    timeout: 300,
  )
endforeach
