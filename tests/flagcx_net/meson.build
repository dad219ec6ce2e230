test('flagcx-net-slots',
  executable('slots', 'slots.c',
    dependencies: [cmocka_dep, header_dep['flagcx_net'], dl_dep],
    include_directories: root_inc,
  ),
  args: flagcx_net_plugins['tcp'], env: test_env, timeout: 120,
)

flawed_net_adaptor = shared_module('flawed', 'flawed.c',
  dependencies: [header_dep['flagcx_net'], dl_dep],
)
test('flagcx-net-check', test_lua,
  args: [busted_args, files('check_spec.lua')],
  env: test_env + {
    'SOUND_ADAPTOR': flagcx_net_plugins['tcp'].full_path(),
    'FLAWED_ADAPTOR': flawed_net_adaptor.full_path(),
  },
  depends: [tenon, flagcx_net_plugins['tcp'], flawed_net_adaptor],
  timeout: 300,
)

if 'verbs' in flagcx_net_plugins
  test('flagcx-net-check-verbs', rxe_vm,
    args: [
      tenon, 'check', flagcx_net_plugins['verbs'], '--abi=1', '--timeout=120',
      '--rule=properties', '--rule=two-processes',
    ],
    env: guest_env, suite: ['guest', 'nosan'], timeout: 900,
  )
endif
