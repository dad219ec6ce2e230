project('tenon', 'c',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
fs = import('fs')
add_project_arguments('-D_GNU_SOURCE', language: 'c')

# Hand-written code includes by path from the root: "backends/log.h".
root_inc = include_directories('.')
threads_dep = dependency('threads')
dl_dep = dependency('dl')
pmix_dep = dependency('pmix', required: get_option('pmix'), include_type: 'system')
share_dir = get_option('datadir') / 'tenon'

# For shared_library(..., kwargs: installed_plugin). A new version of a family is a new symbol, so
# the soname changes only if a library stops exporting something that it once did.
installed_plugin = {
  'version': meson.project_version(),
  'soversion': '0',
  'gnu_symbol_visibility': 'hidden',
  'install': true,
}

subdir('runtime')
subdir('generator')

# Another project wants the generator, and not the plugins.
if meson.is_subproject()
  subdir_done()
endif

# Families and suites are found, and not listed. This prints what a pattern matches in a folder.
list_folder = ['sh', '-c', 'cd "$0" && for path in $1; do [ ! -e "$path" ] || echo "$0/${path%/}"; done']
watched_folders = [meson.current_source_dir() / 'spec', meson.current_source_dir() / 'suites']

subdir('generated')
subdir('kernels')
subdir('backends')
subdir('suites')
subdir('cli')
subdir('examples')
subdir('packaging')
meson.add_postconf_script('tools/watch-folders', watched_folders)

tests = get_option('tests').require(has_command, error_message: 'they need the tenon command')
if get_option('gpu_test')
  stand_in_runs = {}
  subdir('tests/nvidia')
  subdir('tests/device')
  subdir('tests/kernels')
elif tests.allowed()
  subdir('tests')
endif

summary({
  'TCP': true,
  'verbs': 'verbs' in transport_deps,
  'CUDA': 'cuda' in device_deps,
  'HIP': 'hip' in device_deps,
  'PMIx': pmix_dep.found(),
  'tracing': get_option('tracing'),
}, section: 'Plugins', bool_yn: true)
summary({
  'regenerate from spec/': has_generator ? true : [false, 'using the committed generated/'],
  'tenon command': has_command ? true : [false, 'it needs Jansson and libelf'],
  'manual pages': help2man.found() ? true : [false, 'they need help2man'],
}, section: 'Tools', bool_yn: true, list_sep: ', ')
