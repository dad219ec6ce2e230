# Programs from Debian, as hosts of the interfaces in examples/.
foreach name, needed : {'sqlite': ['sqlite3'], 'pkcs11': ['pkcs11-tool', 'softhsm2-util']}
  found = has_generator
  foreach program : needed
    found = found and find_program(program, required: false).found()
  endforeach
  if found
    test('hosts-' + name, test_lua, args: [busted_args, files(name + '_spec.lua')],
      depends: tenon, env: test_env, suite: 'nosan', timeout: 300)
  else
    test('hosts-' + name, find_program('sh'),
      args: ['-c', 'echo "This needs tenon-gen and $*."; exit 77', 'sh', needed], suite: 'nosan')
  endif
endforeach
