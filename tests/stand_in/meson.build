# For other folders, by runtime name: a test that `depends` on gpu_stand_ins[NAME] finds these libraries
# in place of the vendor's. gpu_stand_in_deps[NAME] has the same functions, for linking under another
# name. CUDA's needs only the toolkit's headers, but runs kernels only in a build that has CUDA.
gpu_stand_ins = {}
gpu_stand_in_deps = {}

# A test of GPU code runs once for each of stand_in_runs[RUNTIME], by the end of its name.
stand_in_runs = {}
stand_in_modes = {
  'stand-in': {},
  'stand-in-serial': {'STAND_IN_SERIAL': '1'},
  'stand-in-old': {'STAND_IN_OLD': '1', 'STAND_IN_DEVICES': '1'},
}

vendor_deps = {}
foreach runtime, gpu : gpus
  vendor_deps += {runtime: gpu['dep']}
endforeach
if 'cuda' not in gpus and fs.exists(cuda_home / 'include' / 'cuda_runtime_api.h')
  vendor_deps += {'cuda': declare_dependency(
    compile_args: ['-DTENON_GPU_CUDA', '-isystem', cuda_home / 'include'],
  )}
endif
if vendor_deps.keys().length() == 0
  subdir_done()
endif

# HIP's stand-in runs this PTX too: the source is the same.
ptx = []
foreach source : 'cuda' in gpus ? kernel_sources + files('../kernels/naive.cu') : []
  ptx += custom_target(input: source, output: '@BASENAME@.ptx', depfile: '@BASENAME@.d',
    command: gpus['cuda']['compile_to_ptx'])
endforeach
stand_in_core = static_library('stand-in-core',
  'core.c', 'machine.c', 'memory.c', 'modules.c', 'streams.c',
  custom_target(input: files('assemble.lua') + ptx, output: 'programs.c',
    command: [test_lua, '@INPUT@'], capture: true),
  dependencies: device_deps['host'],
  gnu_symbol_visibility: 'hidden',
)

foreach runtime, vendor_dep : vendor_deps
  dep = declare_dependency(
    link_whole: [stand_in_core, static_library(f'stand-in-@runtime@', 'calls.c', f'@runtime@.c',
      dependencies: [vendor_dep, device_deps['host']],
      gnu_symbol_visibility: 'hidden',
    )],
    dependencies: [vendor_dep, device_deps['host']],
  )
  major = cc.compute_int(runtime == 'cuda' ? 'CUDART_VERSION / 1000' : 'HIP_VERSION_MAJOR',
    prefix: '#include "backends/device/gpu/vendor.h"', low: 5, high: 20,
    dependencies: vendor_dep, include_directories: root_inc)
  libraries = [shared_library(runtime == 'cuda' ? 'cudart' : 'amdhip64',
    soversion: major, dependencies: dep, link_args: '-Wl,--default-symver')]
  if runtime == 'cuda'
    libraries += shared_library('cuda', 'driver.c', soversion: 1, link_with: libraries,
      include_directories: root_inc)
  endif
  gpu_stand_ins += {runtime: libraries}
  gpu_stand_in_deps += {runtime: dep}

  runs = {}
  foreach name, env : 'cuda' in gpus ? stand_in_modes : {}
    runs += {name: {
      'depends': libraries,
      'env': env + {'STAND_IN_ARCHITECTURE': gpus[runtime]['architectures'][0]},
      'suite': 'stand-in',
      'timeout': 300,
    }}
  endforeach
  stand_in_runs += {runtime: runs}
endforeach
