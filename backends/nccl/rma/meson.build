# Compiled into each NCCL net library, which brings the transport and ../common.c.
rma_sources = files('face.c', 'operations.c', 'team.c')
nccl_rma_face_dep = declare_dependency(
  sources: rma_sources,
  dependencies: [shims_dep['nccl_rma'], shims_dep['nccl_gin'], threads_dep],
)
traced_nccl_rma_face_dep = declare_dependency(
  sources: rma_sources,
  dependencies: [traced_shims_dep['nccl_rma'], traced_shims_dep['nccl_gin'], threads_dep],
)
