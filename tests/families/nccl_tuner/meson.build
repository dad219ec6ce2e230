tuner_mocks = []
foreach version : range(1, 8)
  tuner_mocks += static_library('tuner-mock-v@0@'.format(version), 'version.c',
    c_args: '-DV=@0@'.format(version),
    dependencies: header_dep['nccl_tuner'],
    include_directories: root_inc,
  )
endforeach
test('nccl_tuner-shims',
  executable('tuner_test', 'tuner_test.c',
    dependencies: [cmocka_dep, traced_shims_dep['nccl_tuner']],
    include_directories: root_inc,
    link_with: tuner_mocks,
  ),
  args: stub_plugins['nccl_tuner'],
)
