# It exports the stand-in for CUDA, where the redirected functions and plugins find it.
nccl_rig = executable('nccl-rig',
  'collectives.c', 'driver.c', 'fifo.c', 'kernel.c', 'main.c', 'nccl.c', 'operation.c', 'rank.c',
  'script.c',
  c_args: [
    '-DNCCL_CACHE="@0@"'.format(nccl_cache),
    '-DNVML_STAND_IN="@0@"'.format(nvml_stand_in.full_path()),
    '-DTOPOLOGY="@0@"'.format(meson.current_source_dir() / '..' / 'one-gpu.xml'),
  ],
  dependencies: [cuda_for_nccl_dep, symbols_dep, threads_dep],
  link_depends: nvml_stand_in,
  export_dynamic: true,
)
