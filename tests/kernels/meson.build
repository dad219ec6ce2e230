# With -Dgpu_test=true this folder is built alone, so only what is guarded may need more than C.
yaksa_header = header_dep['yaksa_gpudriver']
tree_dep = declare_dependency(
  link_with: static_library('test-tree', 'tree.c', dependencies: [yaksa_header, log_dep]),
  dependencies: yaksa_header,
)
references = {'walk': declare_dependency(sources: files('reference_walk.c'))}

if not get_option('gpu_test')
  mpi_dep = dependency('ompi-c', required: false, include_type: 'system')
  if mpi_dep.found()
    references += {'mpi': declare_dependency(
      link_with: static_library('test-mpi', 'reference_mpi.c',
        dependencies: [mpi_dep, yaksa_header, log_dep]),
      dependencies: mpi_dep,
    )}
    benchmark('pack-host', executable('bench-host', 'bench_host.c',
      dependencies: [yaksa_driver_deps['host'], references['mpi'], tree_dep, cc.find_library('m')]),
      timeout: 120)
  else
    test('pack-mpi', find_program('sh'), args: ['-c', 'echo Open MPI is not installed; exit 77'])
  endif
endif

foreach runtime, driver_dep : yaksa_driver_deps
  on_gpu = runtime in gpus
  runs = stand_in_runs.get(runtime, {})
  foreach reference, dep : references
    program = executable(f'pack-@runtime@-@reference@', 'pack.c',
      c_args: '-DHAS_LONG_DOUBLE=@0@'.format((not on_gpu).to_int()),
      dependencies: [driver_dep, dep, tree_dep],
    )
    name = f'pack-@runtime@-@reference@'
    if not on_gpu or reference == 'walk'
      suites = on_gpu ? ['gpu', 'nosan'] : {'mpi': ['nosan'], 'walk': []}[reference]
      test(name, program, suite: suites, timeout: 300)
    endif
    # All the cases against MPI, and the fixed ones in the other modes.
    foreach mode, settings : runs
      if (mode == 'stand-in') == (reference == 'mpi')
        test(f'@name@-@mode@', program, args: reference == 'mpi' ? [] : '--fixed',
          kwargs: settings + (reference == 'mpi' ? {'suite': ['stand-in', 'nosan']} : {}))
      endif
    endforeach
  endforeach

  slots = executable(f'slots-@runtime@', 'slots.c', dependencies: [driver_dep, tree_dep])
  test(f'yaksa-@runtime@', slots, suite: on_gpu ? ['gpu', 'nosan'] : 'threads', timeout: 120)
  foreach mode, settings : runs
    test(f'yaksa-@runtime@-@mode@', slots, kwargs: settings)
  endforeach
endforeach

test('pack-positions', executable('positions', 'positions.c', dependencies: [pack_dep, tree_dep]))

foreach runtime, gpu : gpus
  image = custom_target(input: 'naive.cu', output: f'naive-@runtime@.bin',
    depfile: f'naive-@runtime@.d', command: gpu['compile'])
  source = custom_target(input: image, output: f'naive-@runtime@.c',
    command: [embed, 'naive_image', '@INPUT@'], capture: true)
  deps = [yaksa_driver_deps[runtime], gpu['dep'], tree_dep]
  bench = executable('bench-' + runtime, 'bench_gpu.c', source, dependencies: deps)
  benchmark('pack-' + runtime, bench, suite: 'gpu', timeout: 480)

  runs = stand_in_runs.get(runtime, {})
  if 'stand-in' in runs
    test(f'bench-@runtime@-stand-in', bench, args: '--small', kwargs: runs['stand-in'])
    foreach name : ['accesses', 'side_effects']
      test(f'yaksa-@runtime@-@name@'.replace('_', '-'),
        executable(f'@name@-@runtime@', f'@name@.c', dependencies: deps,
          link_with: gpu_stand_ins[runtime]),
        kwargs: runs['stand-in'],
      )
    endforeach
  endif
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
