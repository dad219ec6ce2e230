subdir('layer')

# tenon-gen pastes these into its output, and finds them in ../runtime/core.
install_subdir('core', install_dir: share_dir / 'runtime')
install_subdir('module', install_dir: share_dir / 'runtime')
