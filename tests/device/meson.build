# With -Dgpu_test=true this folder is built alone, so only what is guarded may need more than C.
foreach runtime, dep : one_device_deps
  conformance = executable('conformance-' + runtime, 'conformance.c', dependencies: dep)
  test('device-' + runtime, conformance, suite: runtime == 'host' ? 'threads' : ['gpu', 'nosan'],
    timeout: 120, is_parallel: runtime == 'host')
  if runtime != 'host'
    test(f'device-@runtime@-loads', conformance, args: 'loads', suite: 'nosan')
  endif
  foreach name, settings : rehearsals.get(runtime, {})
    test(f'device-@runtime@-@name@', conformance, kwargs: settings)
  endforeach
endforeach

flagcx_test = executable('flagcx', 'flagcx.c', dependencies: [shims_dep['flagcx_device'], log_dep])
foreach runtime, plugin : flagcx_plugins
  test('flagcx-' + runtime, flagcx_test, args: plugin,
    suite: runtime == 'host' ? 'threads' : ['gpu', 'nosan'], timeout: 120)
  if runtime != 'host'
    test(f'flagcx-@runtime@-loads', flagcx_test, args: [plugin, 'loads'], suite: 'nosan')
  endif
  foreach name, settings : rehearsals.get(runtime, {})
    test(f'flagcx-@runtime@-@name@', flagcx_test, args: plugin, kwargs: settings)
  endforeach
endforeach

if not get_option('gpu_test')
  flawed_adaptor = shared_module('flawed-adaptor', 'flawed_adaptor.c',
    dependencies: [header_dep['flagcx_device'], dl_dep],
    gnu_symbol_visibility: 'hidden',
  )
  test('flagcx-check', test_lua,
    args: [busted_args, files('check_spec.lua')],
    env: test_env + {
      'SOUND_ADAPTOR': flagcx_plugins['host'].full_path(),
      'FLAWED_ADAPTOR': flawed_adaptor.full_path(),
    },
    depends: [flagcx_plugins['host'], flawed_adaptor],
    timeout: 300,
  )
endif
