tcp_plugin = net_plugins['tcp']
traced_tcp_plugin = traced_net_plugins['tcp']

net_host_dep = declare_dependency(
  link_with: static_library('net-host', 'host.c',
    dependencies: [witness_dep, header_dep['nccl_net']],
  ),
  dependencies: [witness_dep, host_shims_dep['nccl_net'], dl_dep],
)

# `costs` replaces malloc, which a sanitizer has to do itself.
foreach name, suite : {'slots': [], 'threads': 'threads', 'costs': 'nosan', 'faults': []}
  test('net-' + name, executable('net-' + name, name + '.c', dependencies: net_host_dep),
    args: name == 'faults' ? traced_tcp_plugin : tcp_plugin,
    env: test_env,
    suite: suite,
    timeout: 120,
  )
endforeach

variants = {}
foreach name : ['slow', 'damaging', 'crashing', 'traced']
  variants += {name: shared_module('net-' + name, 'variant.c',
    c_args: [
      '-DVARIANT="@0@"'.format(name),
      '-DPLUGIN="@0@"'.format((name == 'traced' ? traced_tcp_plugin : tcp_plugin).full_path()),
      '-DTRACE_FOLDER="@0@"'.format(meson.current_build_dir() / 'traces'),
    ],
    dependencies: [header_dep['nccl_net'], dl_dep],
  )}
endforeach

nvidia_list = []
bench_needs = [
  tenon, tcp_plugin, rma_plugins['tcp'], traced_tcp_plugin, stub_plugins['flagcx_device'],
]
foreach version, plugin : nvidia_found ? nvidia_plugins : {}
  nvidia_list += version + '=' + plugin.full_path()
  bench_needs += plugin
endforeach
foreach name, variant : variants
  bench_needs += variant
endforeach

test('bench', test_lua,
  args: [busted_args, files('bench_spec.lua')],
  env: test_env + {
    'TCP_PLUGIN': tcp_plugin.full_path(),
    'TCP_RMA_PLUGIN': rma_plugins['tcp'].full_path(),
    'TRACED_TCP_PLUGIN': traced_tcp_plugin.full_path(),
    'SLOW_PLUGIN': variants['slow'].full_path(),
    'DAMAGING_PLUGIN': variants['damaging'].full_path(),
    'CRASHING_PLUGIN': variants['crashing'].full_path(),
    'OTHER_FAMILY_PLUGIN': stub_plugins['flagcx_device'].full_path(),
    'NVIDIA_PLUGINS': '\t'.join(nvidia_list),
  },
  depends: bench_needs,
  timeout: 300,
)

nvidia_socket = nvidia_found ? [nvidia_plugins['11']] : []
benchmark('tcp-one-sided', tenon, args: ['bench', rma_plugins['tcp']], env: test_env, timeout: 600)
benchmark('tcp-connections',
  executable('net-connections', 'connections.c', dependencies: net_host_dep),
  args: [tcp_plugin, nvidia_socket],
  env: test_env,
  timeout: 300,
)
benchmark('tcp-tracing', tenon,
  args: ['bench', variants['traced'], '--against', tcp_plugin, '--sizes=8,512K', '--rounds=101'],
  env: test_env,
  depends: traced_tcp_plugin,
  timeout: 300,
)
