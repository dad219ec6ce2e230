yaksa_sources = files('flatten.c', 'hints.c', 'notes.c', 'packer.c', 'plugin.c', 'reach.c')
foreach position : ['cuda', 'hip']
  configure_file(input: 'post.h.in', output: f'yaksuri_@position@_post.h',
    configuration: {'position': position, 'POSITION': position.to_upper()},
    install_dir: share_dir / 'yaksa',
  )
endforeach

yaksa_plugins = {}
yaksa_driver_deps = {} # the same code, for tests that also call the runtime
foreach runtime, dep : one_device_deps
  # Which of yaksa's drivers this one stands in for.
  position = runtime == 'hip' ? 'hip' : 'cuda'
  driver_dep = declare_dependency(
    compile_args: [
      f'-DTENON_YAKSA_POSITION="@position@"',
      f'-DTENON_yaksa_gpudriver_ENTRY=yaksuri_@position@_init_hook',
    ],
    dependencies: [dep, shims_dep['yaksa_gpudriver']],
  )
  plugin = shared_library('yaksa-tenon-' + runtime, yaksa_sources,
    dependencies: driver_dep,
    kwargs: installed_plugin,
  )
  yaksa_plugins += {runtime: plugin}
  yaksa_driver_deps += {runtime: declare_dependency(
    link_with: static_library('yaksa-driver-' + runtime,
      objects: plugin.extract_all_objects(recursive: false),
      build_by_default: false,
    ),
    dependencies: driver_dep,
  )}
endforeach
