version {
  doc = "yaksa 0.2 to 0.4.",
  first_host = "0.2",
  loses = {
    up = "reductions are declined, as is a type with a count over INT_MAX",
    down = "the host can only copy: it cannot ask for a reduction",
  },
}

typedef "uint64_t yaksa_op_t"
typedef "void (*yaksur_hostfn_t)(void *userData)"
for i, op in ipairs { "MAX", "MIN", "SUM", "PROD", "LAND", "BAND", "LOR", "BOR", "LXOR", "BXOR" } do
  constant(("YAKSA_OP__%s = %d"):format(op, i - 1))
end
constant "YAKSA_OP__REPLACE = 10" { doc = "A plain copy." }
constant "YAKSA_OP__LAST = 11"

struct "yaksur_type_s" { field "yaksuri_hip_type_s hip" { default = "0" } }
struct "yaksur_info_s" { field "yaksuri_hip_info_s hip" { after = "ze", default = "0" } }

struct "yaksi_type_s" {
  field [[union {
    struct { intptr_t count; intptr_t blocklength; intptr_t stride; struct yaksi_type_s *child; } hvector;
    struct {
      intptr_t count; intptr_t blocklength; intptr_t *array_of_displs; struct yaksi_type_s *child;
    } blkhindx;
    struct {
      intptr_t count; intptr_t *array_of_blocklengths; intptr_t *array_of_displs;
      struct yaksi_type_s *child;
    } hindexed;
    struct {
      intptr_t count; intptr_t *array_of_blocklengths; intptr_t *array_of_displs;
      struct yaksi_type_s **array_of_types;
    } str;
    struct { struct yaksi_type_s *child; } resized;
    struct { intptr_t count; struct yaksi_type_s *child; } contig;
    struct { int ndims; struct yaksi_type_s *primary; } subarray;
    struct { struct yaksi_type_s *child; } dup;
    struct { yaksa_type_t handle; } builtin;
  } u]],
}

-- The driver sees a twin of each node in its own layout. An info only gains a member where it
-- had padding, so it passes as it is.
convert "type" { up = "twin_of(type)", down = "twin_of(type)" }
convert "info" { up = "(void *)info", down = "(void *)info" }
slot "type_create" { up = "create_v1_twin", down = "create_v2_twin" }
slot "type_free" { up = "free_v1_twin", down = "free_v2_twin" }

slot "bool check_p2p_comm(int sdev, int ddev)" { up = "p2p_as_result", down = "p2p_as_output" }
slot [[int ipack(const void *inbuf, void *outbuf, uintptr_t count, struct yaksi_type_s *type,
                 struct yaksi_info_s *info, yaksa_op_t op, int device)]] {
  default = { op = "YAKSA_OP__REPLACE" },
  up = "ipack_if_copy",
}
slot [[int iunpack(const void *inbuf, void *outbuf, uintptr_t count, struct yaksi_type_s *type,
                   struct yaksi_info_s *info, yaksa_op_t op, int device)]] {
  default = { op = "YAKSA_OP__REPLACE" },
  up = "iunpack_if_copy",
}
slot [[int pack_with_stream(const void *inbuf, void *outbuf, uintptr_t count,
                            struct yaksi_type_s *type, struct yaksi_info_s *info, yaksa_op_t op,
                            int device, void *stream)]] {
  doc = "ipack on the user's stream, which is given by its address.",
  after = "iunpack",
  missing = "unsupported",
}
slot [[int unpack_with_stream(const void *inbuf, void *outbuf, uintptr_t count,
                              struct yaksi_type_s *type, struct yaksi_info_s *info, yaksa_op_t op,
                              int device, void *stream)]] {
  after = "pack_with_stream",
  missing = "unsupported",
}
slot "int synchronize(int device)" {
  after = "unpack_with_stream",
  required = false,
  missing = "null",
}
slot "int flush_all(void)" {
  doc = "Submits any work that the driver has held back.",
  after = "synchronize",
  stub = "succeed",
  missing = "succeed",
}
slot "int pup_is_supported(struct yaksi_type_s *type, yaksa_op_t op, bool *is_supported)" {
  default = { op = "YAKSA_OP__REPLACE" },
  up = "supported_if_copy",
}
slot "int launch_hostfn(void *stream, yaksur_hostfn_t fn, void *userData)" {
  after = "pup_is_supported",
  missing = "unsupported",
}
slot "event_query" { down = { "query_and_flush", when = "flush_all" } }
