suite_sources = []
subdir('nccl_net')
subdir('nccl_rma')
subdir('flagcx_device')
subdir('realm_gex')
subdir('yaksa_gpudriver')
