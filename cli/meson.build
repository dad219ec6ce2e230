# The plugins need none of these libraries, so a compute node without them still builds those.
json_dep = dependency('jansson', required: get_option('command'))
elf_dep = dependency('libelf', required: get_option('command'))
has_command = json_dep.found() and elf_dep.found()
if not has_command
  subdir_done()
endif

binary_dep = declare_dependency(
  sources: files('binary.c'),
  dependencies: elf_dep,
  include_directories: root_inc,
)

# Each command's folder adds its own.
tenon_sources = files(
  'child.c', 'diagnosis.c', 'families.c', 'main.c', 'output.c', 'plugin.c', 'settings.c',
)
tenon_deps = [binary_dep, json_dep, runtime_dep, threads_dep, dl_dep]
tenon_args = ['-DTENON_VERSION="@0@"'.format(meson.project_version())]
subdir('modules')
subdir('trace')
subdir('inspect')
subdir('check')
subdir('wrap')
subdir('bench')

# `tenon --spec` runs the tenon-gen beside it, here as in an installation.
run_command('ln', '-sf', tenon_gen_script, meson.current_build_dir(), check: true)

tenon = executable('tenon', tenon_sources,
  c_args: tenon_args,
  dependencies: tenon_deps,
  include_directories: root_inc,
  gnu_symbol_visibility: 'hidden',
  export_dynamic: true, # for suites
  # A test that depends on the command means its modules too. `tenon trace` needs none.
  link_depends: get_option('tests').allowed() ? module_libraries : [],
  install: true,
)
meson.override_find_program('tenon', tenon)
