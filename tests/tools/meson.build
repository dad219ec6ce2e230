flawed_nets = []
wrapped_pairs = []
foreach name : ['first', 'second']
  flawed_net = shared_module('flawed-net-' + name, 'flawed_net.c',
    c_args: '-DNAME="@0@"'.format(name),
    dependencies: header_dep['nccl_net'],
    gnu_symbol_visibility: 'hidden',
  )
  flawed_nets += flawed_net
  wrapped_pairs += [flawed_net, custom_target('wrapped-' + name,
    input: flawed_net,
    output: 'libwrapped-@0@.so'.format(name),
    command: [tenon, 'wrap', '@INPUT@', '-o', '@OUTPUT@'],
  )]
endforeach

test('tools-wrapped',
  executable('test-wrapped', 'test_wrapped.c',
    dependencies: [cmocka_dep, dl_dep, header_dep['nccl_net']],
    include_directories: root_inc,
  ),
  args: wrapped_pairs,
)

flawed_job = shared_module('flawed-job', 'flawed_job.c',
  dependencies: [header_dep['nccl_net'], header_dep['nccl_gin'], dl_dep],
  gnu_symbol_visibility: 'hidden',
  override_options: 'b_sanitize=none', # it would move the local variables off the stack
)

all_stubs = []
foreach family : families
  all_stubs += stub_plugins[family]
endforeach
tools_env = test_env + {
  'FLAWED_NET': flawed_nets[0].full_path(),
  'FLAWED_JOB': flawed_job.full_path(),
  'TCP_NET': net_plugins['tcp'].full_path(),
  'TCP_RMA': rma_plugins['tcp'].full_path(),
  'FAMILIES': ' '.join(families),
}
foreach name : ['inspect', 'check', 'gating', 'wrap', 'modules']
  test('tools-' + name, test_lua,
    args: [busted_args, files(name + '_spec.lua')],
    env: tools_env,
    depends: [tenon, flawed_job, flawed_nets, net_plugins['tcp'], rma_plugins['tcp'], all_stubs],
    timeout: 300,
  )
endforeach
