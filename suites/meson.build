suite_sources = {}
foreach family : families
  folder = meson.current_source_dir() / family
  if fs.is_dir(folder)
    suite_sources += {family: run_command(list_folder, folder, '*.c', check: true).stdout().strip().split('\n')}
    watched_folders += folder
    install_subdir(family, install_dir: share_dir / 'suites')
  endif
endforeach

# For suites that `tenon-gen module` compiles.
install_data('bench.h', 'check.h', install_dir: share_dir / 'suites')
