trace_sources = files(
  'arrivals.c', 'blame.c', 'clocks.c', 'command.c', 'comms.c', 'describe.c', 'description.c',
  'export.c', 'failures.c', 'filter.c', 'job.c', 'mismatches.c', 'orders.c', 'pending.c',
  'records.c', 'runs.c', 'sentences.c', 'show.c', 'stalls.c', 'summary.c', 'trace.c', 'verdict.c',
)
tenon_sources += trace_sources
tenon_deps += runtime_dep
