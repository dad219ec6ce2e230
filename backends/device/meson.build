# By runtime name. Only those that this build has are in it.
device_deps = {
  'host': declare_dependency(
    link_with: static_library('tenon-device-host',
      'host/addresses.c', 'host/host.c', 'host/memory.c', 'host/streams.c',
      dependencies: [log_dep, threads_dep],
      gnu_symbol_visibility: 'hidden',
    ),
    dependencies: [log_dep, threads_dep],
    compile_args: '-DTENON_HAVE_HOST',
  ),
}
pack_images = {'host': []}

foreach runtime, gpu : gpus
  library = static_library('tenon-device-' + runtime, 'gpu/gpu.c', gpu['signal'],
    dependencies: [gpu['dep'], log_dep, threads_dep, dl_dep],
    gnu_symbol_visibility: 'hidden',
  )
  device_deps += {runtime: declare_dependency(
    link_with: library,
    dependencies: [log_dep, threads_dep, dl_dep],
    compile_args: '-DTENON_HAVE_' + runtime.to_upper(),
  )}
  pack_images += {runtime: static_library('tenon-pack-' + runtime, gpu['pack'],
    gnu_symbol_visibility: 'hidden',
  )}
endforeach

# For code that is compiled once for each runtime: TENON_DEVICE is its table, and TENON_PACK_IMAGE
# its pack kernels.
one_device_deps = {}
foreach runtime, dep : device_deps
  one_device_deps += {runtime: declare_dependency(
    dependencies: [dep, pack_dep],
    link_with: pack_images[runtime],
    compile_args: [
      '-DTENON_DEVICE=tenon_device_' + runtime,
      '-DTENON_PACK_IMAGE=tenon_pack_image_' + runtime,
    ],
  )}
endforeach
