-- The C types that every spec knows, as 64-bit Linux lays them out.
local lists = require("tenon.lists")

---@class Builtin
---@field kind "builtin"
---@field name string
---@field base string the basic type that it stands for
---@field class TypeClass
---@field size? integer
---@field align? integer
---@field signed? boolean nil where it depends on the processor
---@field include? string

---@type table<string, Builtin>
local builtins = {}

for _, row in ipairs {
  { "void", "void" },
  { "bool", "bool", 1, false },
  { "char", "integer", 1 },
  { "signed char", "integer", 1, true },
  { "unsigned char", "integer", 1, false },
  { "short", "integer", 2, true },
  { "unsigned short", "integer", 2, false },
  { "int", "integer", 4, true },
  { "unsigned int", "integer", 4, false },
  { "long", "integer", 8, true },
  { "unsigned long", "integer", 8, false },
  { "long long", "integer", 8, true },
  { "unsigned long long", "integer", 8, false },
  { "wchar_t", "integer", 4 },
  { "float", "float", 4 },
  { "double", "float", 8 },
  { "long double", "float", 16 },
  -- Steps and traces do their arithmetic in 64 bits, so these are only ever copied.
  { "__int128_t", "opaque", 16 },
  { "__uint128_t", "opaque", 16 },
  { "FILE", "opaque", include = "<stdio.h>" },
  { "va_list", "opaque", include = "<stdarg.h>" },
} do
  builtins[row[1]] = {
    kind = "builtin",
    name = row[1],
    base = row[1],
    class = row[2],
    size = row[3],
    align = row[3],
    signed = row[4],
    include = row.include,
  }
end

---@param base string
---@param names string
---@param include? string
local function alias(base, names, include)
  for name in names:gmatch("%S+") do
    builtins[name] = lists.copy(builtins[base], { name = name, include = include })
  end
end

alias("signed char", "int8_t")
alias("unsigned char", "uint8_t")
alias("short", "int16_t")
alias("unsigned short", "uint16_t")
alias("int", "int32_t")
alias("unsigned int", "uint32_t")
alias("long", "int64_t intptr_t intmax_t ptrdiff_t")
alias("unsigned long", "uint64_t uintptr_t uintmax_t size_t")
alias("int", "pid_t", "<sys/types.h>")
alias("unsigned int", "mode_t uid_t gid_t", "<sys/types.h>")
alias("long", "ssize_t off_t", "<sys/types.h>")
alias("long", "time_t", "<time.h>")

return builtins
