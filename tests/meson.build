cmocka_dep = dependency('cmocka', required: get_option('tests'), disabler: true)
busted = find_program('busted', required: get_option('tests'), disabler: true)
test_lua = find_program('lua5.4', required: get_option('tests'), disabler: true)

# A Lua test is test(NAME, test_lua, args: [busted_args, files('x_spec.lua')], env: test_env).
# Plain `busted` may start another version of Lua.
busted_args = [busted.full_path(), '--lpath', meson.current_source_dir() / '?.lua']
test_env = {
  'TENON_SOURCE': meson.project_source_root(),
  'TENON_BUILD': meson.project_build_root(),
  'TENON': tenon.full_path(),
  'TENON_GEN': meson.project_source_root() / 'generator' / 'tenon-gen',
  'NCCL_SOCKET_IFNAME': '=lo',
}

subdir('stand_in')
subdir('nvidia')

subdir('generator')
subdir('spec_tools')
subdir('families')
subdir('trace')
subdir('transport')
subdir('nccl_net')
subdir('nccl_rma')
subdir('tools')
subdir('hosts')
subdir('device')
subdir('kernels')
subdir('realm_gex')
subdir('networks')
subdir('verbs')
subdir('flagcx_net')
subdir('project')
