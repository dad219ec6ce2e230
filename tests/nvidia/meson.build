nccl_host = executable('nccl-host', 'host.c', dependencies: dl_dep)

# With the NCCL that is installed on the machine. NCCL_NET makes any other transport an error.
test('nvidia-all-reduce', nccl_host,
  args: ['libnccl.so.2', 'all-reduce'],
  env: {
    'NCCL_NET_PLUGIN': 'tenon-tcp',
    'NCCL_NET': 'tenon-tcp',
    'NCCL_DEBUG': 'INFO',
  },
  depends: net_plugins['tcp'],  # which also puts its folder on the library path
  suite: ['gpu', 'nosan'],
  timeout: 180,
)
if get_option('gpu_test')
  subdir_done()
endif

# NVIDIA's own binaries, as plugins to test and as hosts to test with. `install` fetches them.
#
# For other folders: nvidia_plugins['11'] is the socket transport at v11, and likewise '3', '4' and
# '6'. They are always built, but load only if `nvidia_found`; without it a test says so and exits 77.
nccl_cache = run_command(files('install'), '--where', check: true).stdout().strip()
nccl_releases = {
  '3': {'release': '2.7.8', 'table_size': 128, 'cudart': '10.1'},
  '4': {'release': '2.11.4', 'table_size': 128, 'cudart': '11.0'},
  '6': {'release': '2.14.3', 'table_size': 136, 'cudart': '11.0'},
  '11': {'release': '2.29.3', 'table_size': 176},
}

stand_ins = {}
foreach version : ['10.1', '11.0']
  stand_ins += {version: shared_module('cudart-' + version, 'cudart.c',
    link_args: ['-Wl,-soname,libcudart.so.' + version, '-Wl,--default-symver'],
  )}
endforeach
stand_ins += {'nvml': shared_module('nvml', 'nvml.c', link_args: '-Wl,-soname,libnvidia-ml.so.1')}

nvidia_found = host_machine.cpu_family() == 'x86_64'
nvidia_plugins = {}
foreach version, nccl : nccl_releases
  nccl_library = nccl_cache / nccl['release'] / 'libnccl.so.2'
  nvidia_found = nvidia_found and fs.exists(nccl_library)
  defines = [
    '-DTABLE_SYMBOL=ncclNetPlugin_v' + version,
    '-DTABLE_SIZE=@0@'.format(nccl['table_size']),
    '-DNCCL_LIBRARY="@0@"'.format(nccl_library),
    '-DOVERRIDE_VARIABLE="TENON_NCCL_V@0@"'.format(version),
  ]
  cudart = []
  if 'cudart' in nccl
    cudart = stand_ins[nccl['cudart']]
    defines += '-DCUDART_STAND_IN="@0@"'.format(cudart.full_path())
  endif
  nvidia_plugins += {version: shared_module('nccl-net-nvidia-v' + version, 'socket_plugin.c',
    c_args: defines,
    dependencies: [binary_dep, dl_dep],
    link_depends: cudart,
    gnu_symbol_visibility: 'hidden',
  )}
endforeach
if not nvidia_found
  message('NCCL is not in @0@: tests that need it will be skipped'.format(nccl_cache))
endif

nvidia_env = test_env + {
  'NCCL_CACHE': nccl_cache,
  'NVIDIA_BUILD': meson.current_build_dir(),
  'TCP_NET': net_plugins['tcp'].full_path(),
}
skip_without_nccl = ['-c', 'echo "NCCL is not installed: run tests/nvidia/install"; exit 77']
foreach name : ['plugins', 'hosts']
  test('nvidia-' + name, nvidia_found ? test_lua : find_program('sh'),
    args: nvidia_found ? [busted_args, files(name + '_spec.lua')] : skip_without_nccl,
    env: nvidia_env,
    # A sanitizer has to be loaded before the stand-ins, and would report on NCCL's own code.
    suite: name == 'hosts' ? ['nosan'] : [],
    timeout: 300,
  )
endforeach
