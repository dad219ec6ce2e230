family "base" { table = "base_v{N}_t", symbol = "base_v{N}" }

enum "base_level_t" { "BASE_QUIET", "BASE_LOUD" }
typedef "uint32_t base_id_t"
struct "base_place_t" { field "base_id_t row", field "base_level_t level" }
struct "base_unused_t" { field "int spare" }
