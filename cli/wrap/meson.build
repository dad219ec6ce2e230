# `tenon wrap` overwrites this soname with the plugin's path and the names of the tables.
room_for_names = 'ZZZZZZZZ'
foreach doubling : range(11)
  room_for_names += room_for_names
endforeach

wrap_template = shared_module('tenon-wrap-template', 'template.c',
  dependencies: [threads_dep, dl_dep, runtime_dep.partial_dependency(includes: true)],
  include_directories: root_inc,
  gnu_symbol_visibility: 'hidden',
  link_depends: 'cargo.ld',
  link_args: [
    '-Wl,-T,' + meson.current_source_dir() / 'cargo.ld',
    '-Wl,-soname,' + room_for_names,
    '-Wl,--hash-style=sysv',  # simple to rebuild
    '-Wl,-z,separate-code',  # the symbol table is writable for a moment, and code must not be
    '-Wl,-Bsymbolic',
    '-Wl,--strip-debug',
  ],
)

tenon_sources += files('command.c', 'rewrite.c')
tenon_sources += custom_target('wrap-template.o',
  input: ['embed.S', wrap_template],
  output: 'wrap-template.o',
  command: [cc.cmd_array(), '-c', '-DTEMPLATE="@INPUT1@"', '@INPUT0@', '-o', '@OUTPUT@'],
)
