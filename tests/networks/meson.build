machines_dep = declare_dependency(
  link_with: static_library('machines', 'machines.c', include_directories: root_inc),
  include_directories: root_inc,
)

test('networks-setup',
  executable('networks-setup', 'setup.c', dependencies: [tcp_rig, machines_dep]),
  timeout: 180,
)

subdir('peers')
foreach name, peer : tcp_peers
  benchmark('tcp-' + name, tenon, args: ['bench', net_plugins['tcp'], '--against', peer],
    env: test_env, timeout: 600,
  )
endforeach

# Open MPI starts the two ranks.
if is_variable('realm_job_dep')
  isolate = executable('isolate', 'isolate.c', dependencies: machines_dep)
  foreach name, family : {
    'net': {'plugin': net_plugins['tcp'], 'host': net_host_dep},
    'rma': {'plugin': rma_plugins['tcp'], 'host': [header_dep['nccl_rma'], dl_dep]},
    'realm': {'plugin': realm_plugins['tcp'], 'host': realm_job_dep},
  }
    job = executable('job-' + name, 'job.c', 'job_@0@.c'.format(name),
      dependencies: [family['host'], machines_dep, ranks_dep, witness_dep],
    )
    test('networks-' + name, find_program('run-job'),
      args: [isolate, files('../realm_gex/launch'), '2', '--bind-to', 'none', job, family['plugin']],
      env: realm_env + {'NCCL_SOCKET_NTHREADS': '2'},
      timeout: 180,
    )
  endforeach

  if nvidia_found
    benchmark('tcp-flows', isolate,
      args: [
        files('bench-flows'), '200', tenon, 'bench', net_plugins['tcp'],
        '--against', tcp_peers['nvidia'], '--sizes=8,64K,512K,4M',
      ],
      env: {'NCCL_SOCKET_NTHREADS': '2', 'NCCL_NSOCKS_PERTHREAD': '4'},
      timeout: 600,
    )
  endif
else
  test('networks', find_program('sh'), args: ['-c', 'echo "needs PMIx and Open MPI 4"; exit 77'])
endif
