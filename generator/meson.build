tenon_gen_script = files('tenon-gen')
lua = find_program('lua5.4', required: false)
has_generator = lua.found() and run_command(lua, tenon_gen_script, '--version', check: false).returncode() == 0
if has_generator
  meson.override_find_program('tenon-gen', tenon_gen_script[0])
else
  message('tenon-gen cannot run here (it needs Lua 5.4 with the modules lfs and argparse).',
    'Building from the committed generated/; edits to spec/ have no effect.')
endif

# The script finds its modules through the link, and Tenon's specs in ../spec.
install_data(tenon_gen_script, install_dir: share_dir / 'generator', install_mode: 'rwxr-xr-x')
foreach folder : ['definitions', 'templates', 'tenon']
  install_subdir(folder, install_dir: share_dir / 'generator')
endforeach

bin_to_prefix = ''
foreach part : get_option('bindir').split('/')
  bin_to_prefix = bin_to_prefix / '..'
endforeach
install_symlink('tenon-gen',
  install_dir: get_option('bindir'),
  pointing_to: (fs.is_absolute(get_option('bindir')) ? get_option('prefix') : bin_to_prefix) / share_dir / 'generator' / 'tenon-gen',
)
