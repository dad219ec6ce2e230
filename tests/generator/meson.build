if not has_generator
  subdir_done()
endif

foreach name : ['conversions', 'corners', 'errors', 'files', 'fuzz', 'headers', 'ladders', 'linking', 'property', 'releases', 'tables', 'unions', 'words']
  test('generator-' + name, test_lua,
    args: [busted_args, files(name + '_spec.lua')],
    depends: stub_plugins['nccl_net'],
    env: test_env,
    suite: 'nosan',
    timeout: 300,
  )
endforeach

sampler = custom_target('sampler',
  output: ['sampler.h', 'sampler_shims.c', 'sampler_layers.c'],
  command: [lua, tenon_gen_script, 'generate', meson.current_source_dir() / 'sampler',
    '--output', '@OUTDIR@', '--depfile', '@DEPFILE@'],
  depfile: 'sampler.d',
)
sampler_test = executable('sampler_test', 'sampler_test.c', sampler,
  c_args: ['-DTENON_LADDERS=2', '-DTENON_LAYERS'],
  dependencies: [cmocka_dep, runtime_dep, dl_dep],
  include_directories: root_inc,
)
test('generator-sampler', sampler_test)
test('generator-sampler-traced', sampler_test, env: {'TENON_TRACE': meson.current_build_dir() / 'traces'})

benchmark('generator', test_lua, args: files('generator_bench.lua'), env: test_env, timeout: 300)
