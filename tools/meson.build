# The plugins need neither library, so a compute node without them still builds those.
json_dep = dependency('jansson', required: get_option('command'))
elf_dep = dependency('libelf', required: get_option('command'))
has_command = json_dep.found() and elf_dep.found()
if has_command
  subdir('tenon')
endif
