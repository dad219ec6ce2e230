version {
  doc = "yaksa 0.1, with the pre_init of its 0.1x branch.",
  first_host = "0.1",
  last_host = "0.1x",
}

struct "yaksur_type_s" {
  tag = "yaksur_type_s",
  field "yaksuri_seq_type_s seq",
  field "yaksuri_cuda_type_s cuda",
  field "yaksuri_ze_type_s ze",
}

struct "yaksur_info_s" {
  field "bool pre_init" { doc = "Made before yaksa_init: info_create never saw it." },
  field "yaksuri_seq_info_s seq",
  field "yaksuri_cuda_info_s cuda",
  field "yaksuri_ze_info_s ze",
  field "void *priv",
}

struct "yaksi_info_s" {
  tag = "yaksi_info_s",
  field "yaksu_atomic_int refcount",
  field "yaksur_info_s backend",
}

struct "yaksi_type_s" {
  doc = "A node of a datatype's tree. Strides and displacements are in bytes.",
  tag = "yaksi_type_s",
  field "yaksu_atomic_int refcount",
  field "yaksi_type_kind_e kind",
  field "int tree_depth",
  field "uint8_t alignment",
  field "uintptr_t size" { doc = "Packed bytes per item." },
  field "intptr_t extent" { doc = "From one item to the next; may be negative or zero." },
  field "intptr_t lb",
  field "intptr_t ub",
  field "intptr_t true_lb" { doc = "The first byte touched, from the buffer's address." },
  field "intptr_t true_ub",
  field "bool is_contig",
  field "uintptr_t num_contig",
  field [[union {
    struct { int count; int blocklength; intptr_t stride; struct yaksi_type_s *child; } hvector;
    struct {
      int count; int blocklength; intptr_t *array_of_displs; struct yaksi_type_s *child;
    } blkhindx;
    struct {
      int count; int *array_of_blocklengths; intptr_t *array_of_displs;
      struct yaksi_type_s *child;
    } hindexed;
    struct {
      int count; int *array_of_blocklengths; intptr_t *array_of_displs;
      struct yaksi_type_s **array_of_types;
    } str;
    struct { struct yaksi_type_s *child; } resized;
    struct { int count; struct yaksi_type_s *child; } contig;
    struct { int ndims; struct yaksi_type_s *primary; } subarray;
    struct { struct yaksi_type_s *child; } dup;
    struct { yaksa_type_t handle; } builtin;
  } u]],
  field "yaksur_type_s backend",
}

slot "int get_num_devices(int *ndevices)" { out = { "ndevices" }, stub = "succeed" }
slot "int check_p2p_comm(int sdev, int ddev, bool *is_enabled)" {
  doc = "Whether work on sdev can touch ddev's memory; if so, access is now on.",
  out = { "is_enabled" },
}
slot "int finalize(void)" { stub = "succeed" }
slot "uintptr_t get_iov_pack_threshold(struct yaksi_info_s *info)" {
  doc = "The mean run, in bytes, from which pinned host memory needs no staging.",
}
slot "uintptr_t get_iov_unpack_threshold(struct yaksi_info_s *info)"
slot [[int ipack(const void *inbuf, void *outbuf, uintptr_t count, struct yaksi_type_s *type,
                 struct yaksi_info_s *info, int device)]] {
  doc = "Queues a gather of count items into dense bytes.",
}
slot [[int iunpack(const void *inbuf, void *outbuf, uintptr_t count, struct yaksi_type_s *type,
                   struct yaksi_info_s *info, int device)]] {
  doc = "The reverse, which leaves gaps untouched.",
}
slot "int pup_is_supported(struct yaksi_type_s *type, bool *is_supported)" {
  out = { "is_supported" },
  stub = "succeed",
}
slot "void *host_malloc(uintptr_t size)" { doc = "Pinned memory that every device can reach." }
slot "void host_free(void *ptr)"
slot "void *gpu_malloc(uintptr_t size, int device)"
slot "void gpu_free(void *ptr)"
slot [[int get_ptr_attr(const void *inbuf, void *outbuf, struct yaksi_info_s *info,
                        yaksur_ptr_attr_s *inattr, yaksur_ptr_attr_s *outattr)]] {
  doc = "An address that the driver does not know is unregistered host memory.",
  out = { "inattr", "outattr" },
  stub = "succeed",
}
slot "int event_record(int device, void **event)" { out = { "event" } }
slot "int event_query(void *event, int *completed)" {
  doc = "Never waits. Reporting it completed frees the event.",
  out = { "completed" },
}
slot "int add_dependency(int device1, int device2)" {
  doc = "Later work on device2 waits for what device1 has queued.",
}
slot "int type_create(struct yaksi_type_s *type)" {
  doc = "Once for each node, children first.",
  stub = "succeed",
}
slot "int type_free(struct yaksi_type_s *type)" { stub = "succeed" }
slot "int info_create(struct yaksi_info_s *info)" { stub = "succeed" }
slot "int info_free(struct yaksi_info_s *info)" { stub = "succeed" }
slot [[int info_keyval_append(struct yaksi_info_s *info, const char *key, const void *val,
                              unsigned int vallen)]] {
  doc = "Other drivers' keys arrive too: ignore them.",
  stub = "succeed",
}
