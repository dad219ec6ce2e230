# With -Dgpu_test=true this folder is built alone, so only what is guarded may need more than C.
foreach runtime, dep : one_device_deps
  conformance = executable('conformance-' + runtime, 'conformance.c', dependencies: dep)
  test('device-' + runtime, conformance, suite: runtime == 'host' ? 'threads' : ['gpu', 'nosan'],
    timeout: 120, is_parallel: runtime == 'host')
  if runtime != 'host'
    test(f'device-@runtime@-loads', conformance, args: 'loads', suite: 'nosan')
  endif
  foreach name, settings : stand_in_runs.get(runtime, {})
    test(f'device-@runtime@-@name@', conformance, kwargs: settings)
  endforeach
endforeach

flagcx_test = executable('flagcx', 'flagcx.c',
  dependencies: [shims_dep['flagcx_device'], log_dep],
)
foreach runtime, plugin : flagcx_plugins
  test('flagcx-' + runtime, flagcx_test, args: plugin,
    suite: runtime == 'host' ? 'threads' : ['gpu', 'nosan'], timeout: 120)
  if runtime != 'host'
    test(f'flagcx-@runtime@-loads', flagcx_test, args: [plugin, 'loads'], suite: 'nosan')
  endif
  foreach name, settings : stand_in_runs.get(runtime, {})
    test(f'flagcx-@runtime@-@name@', flagcx_test, args: plugin, kwargs: settings)
  endforeach
endforeach

if not get_option('gpu_test')
  test('device-addresses', executable('addresses', 'addresses.c', dependencies: device_deps['host']))
  foreach runtime, runs : stand_in_runs
    if 'stand-in' not in runs
      continue
    endif
    test(f'flagcx-@runtime@-stand-in-unaligned', flagcx_test, args: flagcx_plugins[runtime],
      kwargs: runs['stand-in'] + {'env': runs['stand-in']['env'] + {'STAND_IN_UNALIGNED': '1'}})

    rules = {'dependencies': [one_device_deps[runtime], gpus[runtime]['dep']]}
    test(f'device-@runtime@-rules',
      executable(f'rules-@runtime@', 'rules.c', link_with: gpu_stand_ins[runtime], kwargs: rules),
      kwargs: runs['stand-in'],
    )

    if cc.get_id() == 'gcc'
      covered = static_library(f'covered-@runtime@', '../../backends/device/gpu/gpu.c',
        c_args: ['--coverage', '-O0', '-U_FORTIFY_SOURCE'], kwargs: rules)
      programs = {}
      foreach name, libraries : {'conformance': [], 'rules': gpu_stand_ins[runtime]}
        programs += {name: executable(f'covered-@name@-@runtime@', f'@name@.c',
          objects: covered.extract_all_objects(recursive: false),
          link_with: libraries, link_args: '--coverage', kwargs: rules)}
      endforeach
      test(f'device-@runtime@-coverage', test_lua, args: [busted_args, files('coverage_spec.lua')],
        env: runs['stand-in']['env'] + {
          'COVERED_OBJECTS': covered.full_path() + '.p',
          'CONFORMANCE': programs['conformance'].full_path(),
          'RULES': programs['rules'].full_path(),
        },
        depends: [programs['conformance'], programs['rules'], gpu_stand_ins[runtime]],
        suite: ['stand-in', 'nosan'], timeout: 300,
      )
    endif

    test(f'flagcx-@runtime@-check', tenon, args: ['check', flagcx_plugins[runtime]],
      kwargs: runs['stand-in'] + {'env': runs['stand-in']['env'] + {'FLAGCX_VMM_ENABLE': '1'}})
    test(f'yaksa-@runtime@-check', tenon, args: ['check', yaksa_plugins[runtime]],
      kwargs: runs['stand-in'])
  endforeach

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
