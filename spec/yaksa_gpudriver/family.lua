family "yaksa_gpudriver" {
  doc = [[A GPU driver of yaksa, MPICH's engine for packing datatypes. The layouts are those of a
    build that enables only the cuda position.]],
  host = "yaksa",
  table = "yaksur_gpudriver_hooks_s",
  tag = "yaksur_gpudriver_hooks_s",
  entry = "int yaksuri_cuda_init_hook(yaksur_gpudriver_hooks_s **hooks)",
  also = { "yaksuri_hip_init_hook", "yaksuri_ze_init_hook" },
  required = true,
  result = {
    type = "int",
    ok = "YAKSA_SUCCESS",
    unsupported = "YAKSA_ERR__NOT_SUPPORTED",
    out_of_range = "YAKSA_ERR__NOT_SUPPORTED",
  },
}

constant "YAKSA_SUCCESS = 0"
constant "YAKSA_ERR__OUT_OF_MEM = 1"
constant "YAKSA_ERR__INTERNAL = 2"
constant "YAKSA_ERR__NOT_SUPPORTED = 3"

typedef "uint64_t yaksa_type_t"
typedef "int yaksu_atomic_int"

-- Each driver position has room in every type and info. A disabled one's is an int.
for _, object in ipairs { "type", "info" } do
  struct(("yaksuri_seq_%s_s"):format(object)) { field "void *priv" }
  struct(("yaksuri_cuda_%s_s"):format(object)) { field "void *priv" }
  typedef(("int yaksuri_ze_%s_s"):format(object))
  typedef(("int yaksuri_hip_%s_s"):format(object))
end

enum "yaksi_type_kind_e" {
  "YAKSI_TYPE_KIND__BUILTIN",
  "YAKSI_TYPE_KIND__CONTIG",
  "YAKSI_TYPE_KIND__DUP",
  "YAKSI_TYPE_KIND__RESIZED",
  "YAKSI_TYPE_KIND__HVECTOR",
  "YAKSI_TYPE_KIND__BLKHINDX",
  "YAKSI_TYPE_KIND__HINDEXED",
  "YAKSI_TYPE_KIND__STRUCT",
  "YAKSI_TYPE_KIND__SUBARRAY",
}

struct "yaksur_ptr_attr_s" {
  field [[enum {
    YAKSUR_PTR_TYPE__UNREGISTERED_HOST,
    YAKSUR_PTR_TYPE__REGISTERED_HOST,
    YAKSUR_PTR_TYPE__GPU,
    YAKSUR_PTR_TYPE__MANAGED
  } type]],
  field "int device" { doc = "-1 unless the memory is a GPU's." },
}

struct "yaksur_request_s" {
  field "yaksur_ptr_attr_s inattr",
  field "yaksur_ptr_attr_s outattr",
  field "void *priv",
}
