# Without the layer even in a tracing build, or each call would be recorded on both sides.
demo = executable('tenon-demo', 'demo.c', generated['nccl_net'][1],
  c_args: '-DTENON_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [header_dep['nccl_net'], threads_dep, dl_dep],
  install: true,
)

# docs/flagcx.md builds these against FlagCX.
install_subdir('flagcx', install_dir: share_dir / 'examples')

# Specs of other programs' interfaces, which docs/other-interfaces.md walks through.
foreach name : ['pkcs11', 'sqlite_vfs']
  install_subdir(name, install_dir: share_dir / 'examples')
endforeach
