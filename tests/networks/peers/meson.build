# By name: what the TCP plugin is measured against.
tcp_peers = nvidia_found ? {'nvidia': nvidia_plugins['11']} : {}
foreach name, header : {'plain': 0, 'plain-padded': 64}
  tcp_peers += {name: shared_module('net-' + name, 'plain.c', 'table.c',
    c_args: ['-DNAME="@0@"'.format(name), '-DHEADER=@0@'.format(header)],
    dependencies: header_dep['nccl_net'],
    include_directories: root_inc,
    gnu_symbol_visibility: 'hidden',
  )}
endforeach

fabric_dep = dependency('libfabric', required: false, include_type: 'system')
if fabric_dep.found()
  tcp_peers += {'libfabric': shared_module('net-libfabric', 'fabric.c', 'table.c',
    dependencies: [header_dep['nccl_net'], fabric_dep],
    include_directories: root_inc,
    gnu_symbol_visibility: 'hidden',
  )}
endif
