trace_sources = files(
  'blame.c', 'command.c', 'describe.c', 'description.c', 'export.c', 'filter.c', 'job.c', 'pending.c', 'records.c',
  'show.c', 'summary.c', 'trace.c',
)
tenon_sources += trace_sources
tenon_deps += runtime_dep
