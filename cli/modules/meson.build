# A module for each family, and beside it the family's suite: all the C files of suites/<family>/.
# `tenon-gen module` builds the same two libraries from a spec of the user's.
module_dir = get_option('libdir') / 'tenon'
module_libraries = []
library_options = {
  'name_prefix': '',
  'include_directories': root_inc,
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': module_dir,
}

foreach family : families
  module_libraries += shared_module(family, generated[family][1], generated[family][2],
    c_args: ['-DTENON_LAYERS', '-DTENON_LADDERS=2', '-DTENON_MODULE="@0@"'.format(meson.project_version())],
    dependencies: [header_dep[family], runtime_dep, dl_dep],
    link_args: '-Wl,--strip-debug', # each wrapped library carries a copy
    kwargs: library_options,
  )
  if family in suite_sources
    module_libraries += shared_module(family + '.suite', suite_sources[family], generated[family][5],
      dependencies: [header_dep[family], runtime_dep.partial_dependency(includes: true), threads_dep, dl_dep],
      kwargs: library_options,
    )
  endif
endforeach

# The command loads all that it finds here, so what was built for a folder that has gone goes too.
current = []
foreach library : module_libraries
  current += ['!', '-name', library.name() + '.so']
endforeach
run_command('find', meson.current_build_dir(), '-maxdepth', '1', '-name', '*.so', current, '-delete', check: true)

tenon_sources += files('modules.c')
tenon_args += '-DTENON_MODULES_FROM_BIN="@0@"'.format(
  run_command('realpath', '--canonicalize-missing', '--no-symlinks',
    '--relative-to', get_option('prefix') / get_option('bindir'), get_option('prefix') / module_dir,
    check: true,
  ).stdout().strip()
)
