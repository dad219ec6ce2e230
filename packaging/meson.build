# What an installation has besides the programs and libraries themselves.
pkgconfig = import('pkgconfig')
share = '${prefix}' / share_dir
pkgconfig.generate(
  name: 'tenon',
  description: 'Headers, shims and a generator for versioned C plugin tables',
  subdirs: 'tenon',
  variables: {
    'plugindir': '${libdir}',
    'tenon_gen': '${prefix}' / get_option('bindir') / 'tenon-gen',
    'specdir': share / 'spec',
    'generateddir': share / 'generated',
    'examplesdir': share / 'examples',
    'runtimedir': share / 'runtime',
    'definitionsdir': share / 'generator' / 'definitions',
  },
)

# NCCL's example includes "net.h". That folder is searched last, since it also has an err.h.
install_headers('../spec/nccl_net/include/nccl/err.h', subdir: 'tenon/nccl')
pkgconfig.generate(
  name: 'tenon-nccl',
  description: 'Every version of the NCCL net plugin interface, as <nccl/net.h>',
  subdirs: 'tenon',
  extra_cflags: ['-DTENON_NCCL_HEADERS', '-idirafter${includedir}/tenon/nccl'],
  variables: {'shims': share / 'generated' / 'nccl_net' / 'nccl_net_shims.c'},
)

completions = get_option('datadir') / 'bash-completion' / 'completions'
install_data('tenon.bash', 'tenon.bash', rename: ['tenon', 'tenon-gen'], install_dir: completions)

# Manual pages are made from --help, so that the two cannot differ.
man = get_option('man').require(meson.can_run_host_binaries(), error_message: 'it runs the programs')
help2man = find_program('help2man', required: man)
if not help2man.found()
  subdir_done()
endif

pages = [['tenon-demo', demo, '', 'move data through an NCCL net plugin at every version']]
if has_generator
  pages += [['tenon-gen', tenon_gen_script, '', 'generate headers, shims and stubs from a spec']]
  foreach command, summary : {
    'generate': 'write the header, shims, layers and stub of a family',
    'check': 'validate a spec, and compare it with its lock',
    'freeze': 'record the versions of a spec as released',
    'diff': 'show what changed between two versions, and what is lost',
    'import': 'draft a version from a C header',
    'module': 'compile what the tenon command needs to know a family',
    'new-plugin': 'start a plugin as a Meson project',
  }
    pages += [['tenon-gen-' + command, tenon_gen_script, command, summary]]
  endforeach
endif
if has_command
  pages += [
    ['tenon', tenon, '', 'explain, test, measure, wrap and trace plugin libraries'],
    ['tenon-inspect', tenon, 'inspect', 'list the families and versions of a plugin'],
    ['tenon-check', tenon, 'check', 'test a plugin as its host would use it'],
    ['tenon-bench', tenon, 'bench', 'measure the latency and bandwidth of a plugin'],
    ['tenon-wrap', tenon, 'wrap', 'offer a binary plugin at every version'],
    ['tenon-trace', tenon, 'trace', 'read the traces of plugin calls'],
  ]
endif
manual_page = find_program('manual-page')
foreach page : pages
  custom_target(page[0] + '.1',
    input: page[1],
    output: page[0] + '.1',
    command: [manual_page, meson.project_version(), '@INPUT@', page[2], page[0], page[3]],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endforeach
