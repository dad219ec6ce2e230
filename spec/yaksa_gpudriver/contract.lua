results {
  "YAKSA_SUCCESS",
  "YAKSA_ERR__OUT_OF_MEM",
  "YAKSA_ERR__INTERNAL",
  "YAKSA_ERR__NOT_SUPPORTED",
}

handle "type" { "type", created_by = { "type_create" }, closed_by = { "type_free" } }
-- An info that was made before yaksa_init never passes info_create.
handle "info" { "info", created_by = { "info_create" }, closed_by = { "info_free" }, loose = true }
handle "host buffer" { "host_malloc.return", "host_free.ptr", closed_by = { "host_free" } }
handle "device buffer" { "gpu_malloc.return", "gpu_free.ptr", closed_by = { "gpu_free" } }
request "event" { "event" }

poll "event_query" { done = "completed" }
poll "flush_all"

show { "key" }
