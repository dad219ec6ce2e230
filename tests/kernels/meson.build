# With -Dgpu_test=true this folder is built alone, so only what is guarded may need more than C.
yaksa_header = header_dep['yaksa_gpudriver']
tree_dep = declare_dependency(
  link_with: static_library('test-tree', 'tree.c', dependencies: [yaksa_header, log_dep]),
  dependencies: yaksa_header,
)
references = {'walk': declare_dependency(sources: files('reference_walk.c'))}

# The host device with the GPU's kernels, run one thread after another.
emulated_face = declare_dependency(
  compile_args: ['-DTENON_DEVICE=tenon_device_host', '-DTENON_YAKSA_POSITION="cuda"'],
  dependencies: [device_deps['host'], pack_dep, shims_dep['yaksa_gpudriver']],
)
emulated_lib = static_library('yaksa-face-emulated', yaksa_sources, 'emulated.c',
  c_args: ['-DTENON_PACK_IMAGE=emulated_image', '-include', 'tests/kernels/emulated.h'],
  dependencies: emulated_face,
)
faces = yaksa_faces + {
  'emulated': declare_dependency(link_with: emulated_lib, dependencies: emulated_face),
}

if not get_option('gpu_test')
  mpi_dep = dependency('ompi-c', required: false, include_type: 'system')
  if mpi_dep.found()
    references += {'mpi': declare_dependency(
      link_with: static_library('test-mpi', 'reference_mpi.c',
        dependencies: [mpi_dep, yaksa_header, log_dep]),
      dependencies: mpi_dep,
    )}
    benchmark('pack-host', executable('bench-host', 'bench_host.c',
      dependencies: [faces['host'], references['mpi'], tree_dep, cc.find_library('m')]),
      timeout: 120)
  else
    test('pack-mpi', find_program('sh'), args: ['-c', 'echo Open MPI is not installed; exit 77'])
  endif
endif

foreach name, face : faces
  on_gpu = name in gpus
  foreach reference, dep : on_gpu ? {'walk': references['walk']} : references
    program = executable(f'pack-@name@-@reference@', 'pack.c',
      c_args: '-DHAS_LONG_DOUBLE=@0@'.format((name == 'host').to_int()),
      dependencies: [face, dep, tree_dep],
    )
    suites = on_gpu ? ['gpu', 'nosan'] : {'mpi': ['nosan'], 'walk': []}[reference]
    test(f'pack-@name@-@reference@', program, suite: suites, timeout: 300)
  endforeach
endforeach

foreach name, face : faces
  slots = executable(f'slots-@name@', 'slots.c', dependencies: [face, tree_dep])
  test(f'yaksa-@name@', slots, suite: name in gpus ? ['gpu', 'nosan'] : 'threads', timeout: 120)
endforeach

test('pack-positions', executable('positions', 'positions.c', dependencies: [pack_dep, tree_dep]))

# The GPU benchmark runs on the host too, so that it is known to work before it meets a GPU.
test('pack-gpu-rehearsal',
  executable('bench-emulated', 'bench_gpu.c', dependencies: [faces['emulated'], tree_dep]),
  args: '--small',
)
foreach runtime, gpu : gpus
  image = custom_target(input: 'naive.cu', output: f'naive-@runtime@.bin',
    depfile: f'naive-@runtime@.d', command: gpu['compile'])
  source = custom_target(input: image, output: f'naive-@runtime@.c',
    command: [embed, 'naive_image', '@INPUT@'], capture: true)
  benchmark('pack-' + runtime,
    executable('bench-' + runtime, 'bench_gpu.c', source,
      dependencies: [faces[runtime], gpu['dep'], tree_dep]),
    suite: 'gpu',
    timeout: 480,
  )
endforeach

if not get_option('gpu_test')
  test('yaksa-v1-host',
    executable('old-host', 'old_host.c',
      dependencies: [yaksa_header, dl_dep],
      include_directories: root_inc,
    ),
    args: custom_target(input: yaksa_plugins['host'], output: 'libyaksa-v1.so',
      command: [tenon, 'wrap', '@INPUT@', '--plugin-abi', '2', '--abi', '1', '-o', '@OUTPUT@']),
  )
endif
