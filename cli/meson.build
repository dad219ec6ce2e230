# The plugins need neither library, so a compute node without them still builds those.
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

configure_file(
  input: 'family_list.h.in',
  output: 'family_list.h',
  configuration: {'families': 'X(' + ') X('.join(families) + ')'},
)

# Each command's folder adds its own.
tenon_sources = files(
  'child.c', 'diagnosis.c', 'families.c', 'main.c', 'nccl_host.c', 'output.c', 'plugin.c', 'probe.c',
)
tenon_deps = [binary_dep, json_dep, runtime_dep, threads_dep, dl_dep]
foreach family : families
  tenon_deps += host_shims_dep[family]
endforeach
subdir('trace')
subdir('inspect')
subdir('check')
subdir('wrap')
subdir('bench')

tenon = executable('tenon', tenon_sources, suite_sources,
  c_args: '-DTENON_VERSION="@0@"'.format(meson.project_version()),
  dependencies: tenon_deps,
  include_directories: root_inc,
  gnu_symbol_visibility: 'hidden',
  install: true,
)
meson.override_find_program('tenon', tenon)
