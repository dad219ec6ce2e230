# What <family>_layers.c calls. Each library gets its own hidden copy.
runtime_sources = files(
  'call.c', 'capture.c', 'clock.c', 'collectives.c', 'fault.c', 'file.c', 'guard.c', 'identity.c',
  'objects.c', 'process.c', 'ring.c', 'tracer.c', 'validate.c', 'values.c',
)
runtime_headers = files(
  'call.h', 'capture.h', 'clock.h', 'collectives.h', 'description.h', 'fault.h', 'file.h',
  'guard.h', 'identity.h', 'objects.h', 'process.h', 'ring.h', 'state.h', 'tenon_inline.h',
  'tenon_layer.h', 'trace_format.h', 'validate.h', 'values.h',
)

runtime_dep = declare_dependency(
  link_with: static_library('tenon-runtime', runtime_sources,
    c_args: '-fno-plt',
    dependencies: threads_dep,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  include_directories: include_directories('.'),
  dependencies: threads_dep,
)

install_data(runtime_sources, runtime_headers, install_dir: share_dir / 'runtime')
