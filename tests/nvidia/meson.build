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

# Up to 2.14, NCCL links the CUDA runtime dynamically.
cuda_for_nccl_dep = declare_dependency(
  sources: files('cuda_for_nccl.c'),
  dependencies: gpu_stand_in_deps.get('cuda', []),
  include_directories: root_inc,
)
old_cudarts = {}
foreach version : ['10.1', '11.0']
  old_cudarts += {version: shared_module('cudart-' + version,
    dependencies: cuda_for_nccl_dep,
    link_args: ['-Wl,-soname,libcudart.so.' + version, '-Wl,--default-symver'],
  )}
endforeach
nvml_stand_in = shared_module('nvml', 'nvml.c',
  include_directories: root_inc,
  link_args: '-Wl,-soname,libnvidia-ml.so.1',
)
symbols_dep = declare_dependency(sources: files('symbols.c'), dependencies: [binary_dep, dl_dep])

has_rig = host_machine.cpu_family() == 'x86_64' and 'cuda' in gpu_stand_in_deps
nvidia_found = has_rig and fs.exists(nccl_cache / '2.32.3' / 'libnccl.so.2')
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
    cudart = old_cudarts[nccl['cudart']]
    defines += '-DCUDART_STAND_IN="@0@"'.format(cudart.full_path())
  endif
  nvidia_plugins += {version: shared_module('nccl-net-nvidia-v' + version, 'socket_plugin.c',
    c_args: defines,
    dependencies: symbols_dep,
    link_depends: cudart,
    gnu_symbol_visibility: 'hidden',
  )}
endforeach
if not nvidia_found
  message('Without CUDA\'s headers, and NCCL in @0@, some tests will be skipped'.format(nccl_cache))
endif

nvidia_env = test_env + {
  'NCCL_CACHE': nccl_cache,
  'NVIDIA_BUILD': meson.current_build_dir(),
  'TCP_NET': net_plugins['tcp'].full_path(),
}
skip_without_nccl = [
  '-c', 'echo "This needs CUDA\'s headers, and NCCL from tests/nvidia/install"; exit 77',
]
foreach name : ['plugins', 'hosts']
  test('nvidia-' + name, nvidia_found ? test_lua : find_program('sh'),
    args: nvidia_found ? [busted_args, files(name + '_spec.lua')] : skip_without_nccl,
    env: nvidia_env,
    # A sanitizer has to be loaded before the stand-ins, and would report on NCCL's own code.
    suite: name == 'hosts' ? ['nosan'] : [],
    timeout: 300,
  )
endforeach

# For other folders: nccl_rig, and rig.lua, which finds it through rig_env.
nccl_rig = []
if has_rig
  subdir('rig')
endif
rig_env = nvidia_env + {
  'NCCL_RIG': has_rig ? nccl_rig.full_path() : '',
  'TRACED_TCP_NET': traced_net_plugins['tcp'].full_path(),
}

first_versions = shared_module('first-versions', 'first_versions.c',
  dependencies: [shims_dep['nccl_tuner'], shims_dep['nccl_profiler'], shims_dep['nccl_env']],
  gnu_symbol_visibility: 'hidden',
)

foreach name : ['rig', 'data', 'communicators', 'families']
  test('nvidia-' + name, nvidia_found ? test_lua : find_program('sh'),
    args: nvidia_found ? [busted_args, files(name + '_spec.lua')] : skip_without_nccl,
    env: rig_env,
    depends: [nccl_rig, tenon, traced_net_plugins['tcp'], nvidia_plugins['6'], first_versions],
    suite: 'nosan',
    timeout: 600,
  )
endforeach

if 'verbs' in transport_deps
  test('nvidia-guest',
    find_program(nvidia_found ? meson.project_source_root() / 'tools' / 'rxe-vm' : 'sh'),
    args: nvidia_found ? [test_lua.full_path(), busted_args, files('guest_spec.lua')] : skip_without_nccl,
    env: rig_env + {
      'TRACED_VERBS_NET': traced_net_plugins['verbs'].full_path(),
      'RXE_VM_ENV': 'TRACED_VERBS_NET',
      'RXE_VM_SHARE': meson.project_source_root() + ':' + nccl_cache,
      'NCCL_BUFFSIZE': '131072',
      'NCCL_LL_BUFFSIZE': '65536',
      'RXE_VM_MEM': '2048',
      'RXE_VM_TIMEOUT': '870',
    },
    depends: [nccl_rig, tenon, traced_net_plugins['verbs']],
    suite: ['guest', 'nosan'],
    timeout: 900,
    priority: 10,
  )
endif
