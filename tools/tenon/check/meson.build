tenon_sources += files('buffers.c', 'command.c', 'generic.c', 'report.c', 'runner.c')

subdir('nccl_net')
subdir('nccl_rma')
subdir('flagcx_device')
subdir('realm_gex')
subdir('yaksa_gpudriver')
