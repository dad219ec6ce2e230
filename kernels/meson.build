pack_dep = declare_dependency(
  link_with: static_library('tenon-pack', 'dataloop.c', 'job.c', 'pack_host.c',
    include_directories: root_inc,
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: root_inc,
)

# A GPU compiler only turns kernels into images, which are embedded as data. All else is C.
# No fused multiply-add, so that a GPU rounds as the host does.
cuda_home = run_command('sh', '-c', 'echo "${CUDA_HOME:-/usr/local/cuda}"', check: true).stdout().strip()
toolchains = {
  'cuda': {
    'compiler': find_program('nvcc', required: get_option('cuda'), dirs: cuda_home / 'bin'),
    'flags': ['--fmad=false', '-std=c++17'],
    'architectures': get_option('nvidia_architectures'),
    'header': 'cuda_runtime_api.h',
  },
  'hip': {
    'compiler': find_program('hipcc', required: get_option('hip'), dirs: '/opt/rocm/bin'),
    'flags': ['-ffp-contract=off', '-std=c++17', '-O3'],
    'architectures': get_option('amd_architectures'),
    'header': 'hip/hip_runtime_api.h',
  },
}
# By runtime name, for those that work here: `compile` turns a .cu file into an image, `dep` has
# the vendor's headers, and `signal` and `pack` are C sources that hold those images. CUDA's
# `compile_to_ptx` gives the PTX that the image was made from.
gpus = {}
kernel_sources = files('signal.cu', 'pack.cu')
find_architectures = find_program('architectures')
embed = find_program('embed')
find_include_dir = find_program('include-dir')
foreach runtime, toolchain : toolchains
  compiler = toolchain['compiler']
  if not compiler.found()
    continue
  endif
  architectures = toolchain['architectures']
  if architectures.length() == 0
    architectures = run_command(find_architectures, runtime, compiler, check: true).stdout().split()
  endif
  common = [toolchain['flags'], '-I' + meson.project_source_root()]
  if runtime == 'cuda'
    # One PTX serves all. The driver compiles it for GPUs that are newer still.
    oldest = 'compute_' + architectures.get(0, '')
    codes = 'sm_' + ',sm_'.join(architectures)
    flags = [common, '--fatbin', '-Xfatbin=-compress-all', f'-gencode=arch=@oldest@,code=[@codes@,@oldest@]']
  else
    flags = [common, '--genco']
    foreach architecture : architectures
      flags += '--offload-arch=' + architecture
    endforeach
  endif
  trial = meson.project_build_root() / 'meson-private' / f'@runtime@-trial'
  compiled = run_command(compiler, flags, meson.current_source_dir() / 'signal.cu',
    '-MD', '-MF', trial + '.d', '-o', trial, check: false)
  problem = ''
  if compiled.returncode() != 0
    problem = compiler.full_path() + ' cannot compile a kernel:\n' + compiled.stderr()
  else
    include_dir = run_command(find_include_dir, trial + '.d', toolchain['header'],
      check: true).stdout().strip()
    c_args = ['-DTENON_GPU_' + runtime.to_upper(), '-D__HIP_PLATFORM_AMD__']
    c_args += include_dir == '/usr/include' ? [] : ['-isystem', include_dir]
    if not cc.check_header(meson.project_source_root() / 'backends/device/gpu/vendor.h',
        args: c_args)
      problem = include_dir / toolchain['header'] + ' is too old'
    endif
  endif
  if problem != ''
    assert(not get_option(runtime).enabled(), problem)
    warning(f'Building without @runtime@: @problem@')
    continue
  endif

  home = fs.parent(include_dir)
  library_dir = home / (fs.is_dir(home / 'lib64') ? 'lib64' : 'lib')
  in_and_out = ['-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@']
  gpu = {
    'architectures': architectures,
    'compile': [compiler, flags, in_and_out],
    'dep': declare_dependency(
      compile_args: c_args + [
        f'-DTENON_GPU_LIBRARY_DIR="@library_dir@"',
        '-DTENON_GPU_ARCHITECTURES="@0@"'.format(','.join(architectures)),
      ],
    ),
  }
  if runtime == 'cuda'
    gpu += {'compile_to_ptx': [compiler, common, '--ptx', '-arch=' + oldest, in_and_out]}
  endif
  foreach kernel : ['signal', 'pack']
    name = f'tenon_@kernel@_image_@runtime@'
    image = custom_target(input: kernel + '.cu', output: name + '.bin', depfile: name + '.d',
      command: gpu['compile'])
    gpu += {kernel: custom_target(input: image, output: name + '.c',
      command: [embed, name, '@INPUT@'], capture: true)}
  endforeach
  gpus += {runtime: gpu}
endforeach
