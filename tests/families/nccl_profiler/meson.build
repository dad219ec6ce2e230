profiler_mocks = []
foreach version : range(1, 9)
  profiler_mocks += static_library('profiler-mock-v@0@'.format(version), 'version.c',
    c_args: '-DV=@0@'.format(version),
    dependencies: header_dep['nccl_profiler'],
    include_directories: root_inc,
  )
endforeach
test('nccl_profiler-shims',
  executable('profiler_test', 'profiler_test.c',
    dependencies: [cmocka_dep, traced_shims_dep['nccl_profiler']],
    include_directories: root_inc,
    link_with: profiler_mocks,
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=pthread_mutex_lock',
  ),
  args: stub_plugins['nccl_profiler'],
)

benchmark('profiler-steps', executable('profiler_bench', 'bench.c', dependencies: shims_dep['nccl_profiler']))
