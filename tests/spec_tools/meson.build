foreach name : ['lock', 'diff', 'import', 'import_layouts', 'new_plugin']
  test('spec-' + name.replace('_', '-'), test_lua,
    args: [busted_args, files(name + '_spec.lua')],
    env: test_env,
    suite: 'nosan',
    timeout: 600,
  )
endforeach

has_server = find_program('lua-language-server', required: false).found()
test('spec-definitions', has_server ? test_lua : find_program('sh'),
  args: has_server ? [busted_args, files('definitions_spec.lua')]
    : ['-c', 'echo "lua-language-server is not on PATH"; exit 77'],
  env: test_env,
  suite: 'nosan',
  timeout: 300,
)
