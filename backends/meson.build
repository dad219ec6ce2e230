log_dep = declare_dependency(
  link_with: static_library('tenon-log', 'log.c',
    include_directories: root_inc,
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: root_inc,
)

subdir('transport')
subdir('device')

subdir('nccl')
subdir('flagcx_device')
subdir('flagcx_net')
subdir('realm_gex')
subdir('yaksa_gpudriver')
