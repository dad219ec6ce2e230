spec_dir = meson.project_source_root() / 'spec'
families = []
foreach folder : run_command(list_folder, spec_dir, '*/', check: true).stdout().strip().split('\n')
  families += fs.name(folder)
endforeach

generated = {}
headers = []
foreach family : families
  outputs = []
  committed = []
  foreach suffix : ['.h', '_shims.c', '_layers.c', '_stub.c', '.md', '_callers.h']
    outputs += family + suffix
    committed += meson.current_source_dir() / family / family + suffix
  endforeach
  if has_generator
    command = [lua, tenon_gen_script, 'generate', spec_dir / family, '--output', '@OUTDIR@',
      '--depfile', '@DEPFILE@', '--mirror', meson.current_source_dir() / family]
    how = {'command': command, 'depfile': family + '.d'}
  else
    how = {'command': [find_program('cp'), '@INPUT@', '@OUTDIR@'], 'input': committed}
  endif
  home = share_dir / 'generated' / family
  target = custom_target('generate-' + family,
    output: outputs,
    install: true,
    install_dir: [get_option('includedir') / 'tenon', home, home, home, home, home],
    kwargs: how,
  )
  generated += {family: target}
  headers += target[0]
endforeach

install_subdir(spec_dir, install_dir: share_dir)
install_headers(spec_dir / 'nccl_net/include/nccl/net.h', subdir: 'tenon/nccl')

# By family. Plugins link shims_dep; programs that hold several plugins link host_shims_dep.
header_dep = {}
shims_dep = {}
traced_shims_dep = {}
host_shims_dep = {}
foreach family : families
  # All the headers, since one may include another.
  header = declare_dependency(sources: headers, include_directories: include_directories('.'))
  shims = generated[family][1]
  layers = generated[family][2]
  builds = {
    'plain': {'sources': [shims], 'args': [], 'deps': []},
    'traced': {'sources': [shims, layers], 'args': ['-DTENON_LAYERS'], 'deps': [runtime_dep]},
    'host': {
      'sources': [shims, layers],
      'args': ['-DTENON_LAYERS', '-DTENON_LADDERS=8'],
      'deps': [runtime_dep],
    },
  }
  built = {}
  foreach kind, build : builds
    deps = [header, threads_dep, dl_dep, build['deps']]
    archive = static_library('@0@-@1@'.format(family, kind), build['sources'],
      c_args: build['args'],
      dependencies: deps,
      gnu_symbol_visibility: 'hidden',
      build_by_default: false,
    )
    built += {kind: declare_dependency(link_with: archive, dependencies: deps)}
  endforeach
  header_dep += {family: header}
  shims_dep += {family: built[get_option('tracing') ? 'traced' : 'plain']}
  traced_shims_dep += {family: built['traced']}
  host_shims_dep += {family: built['host']}
endforeach

stub_plugins = {}
foreach family : families
  stub_plugins += {
    family: shared_library('tenon-stub-' + family, generated[family][3],
      dependencies: shims_dep[family],
      kwargs: installed_plugin,
    ),
  }
endforeach
