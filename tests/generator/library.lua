-- Invents two releases of a library's header, for headers_spec.lua. Each slot follows some of the
-- conventions of C. What the header cannot show is listed as facts, which a spec may leave out.
local library = {}

local SLOTS = 10

local function any(list)
  return list[math.random(#list)]
end

-- In `fails`, r is the result. The first two are results that a family can have.
local RESULTS = {
  { type = "lib_result_t", good = "LIB_OK", bad = "LIB_SMALL", fails = "r != LIB_OK" },
  { type = "int", good = "5", bad = "-28", fails = "r < 0" },
  { type = "bool", good = "true", bad = "false", fails = "!r", failure = "false" },
  { type = "ssize_t", good = "5", bad = "-28", fails = "r < 0", failure = "-1" },
  {
    type = "struct lib_error *",
    good = "NULL",
    bad = "(void *)8",
    fails = "r",
    failure = "(void *)16",
  },
}
RESULTS[1].family = 'ok = "LIB_OK", unsupported = "LIB_NO", out_of_range = "LIB_BIG"'
RESULTS[2].family = 'ok = "0", unsupported = "-95", out_of_range = "-34"'

local COUNTS =
  { "int n", "int count", "unsigned nsegs", "size_t num_items", "int iovcnt", "size_t len" }
local OWN_SIZES = { "size_t struct_size", "uint32_t cbSize", "uint32_t size", "uint32_t argsz" }

local Inventor = {}
Inventor.__index = Inventor

function Inventor:field(type, name)
  self.ids = self.ids + 1
  return { type = type, name = name .. self.ids, value = self.ids % 50 + 1 }
end

-- A fact is an attribute of a declaration. An error asks for it by giving `word` and `subject`.
function Inventor:fact(version, kind, owner, subject, word, text)
  table.insert(
    self.facts,
    { version = version, kind = kind, owner = owner, subject = subject, word = word, text = text }
  )
end

-- Gives the fields of both releases.
function Inventor:struct(slot)
  local old, new = {}, {}
  for i = 1, math.random(3, 4) do
    old[i] = self:field(any { "int", "short", "uint8_t" }, "f")
    new[i] = old[i]
  end
  if math.random(2) == 1 then
    new[1] = { type = "int64_t", name = old[1].name, value = old[1].value }
  end
  if math.random(3) == 1 then
    local gone = table.remove(new, 2)
    gone.stand_in = 77
    self:fact(2, "remove", slot.struct, gone.name, "remove", 'dropped = "77"')
  end
  local added, place = self:field("long", "f"), math.random(2, #new + 1)
  added.stand_in = 66
  table.insert(new, place, added)
  self:fact(2, "field", added.name, added.name, "default", 'default = "66"')
  if place < #new or slot.shape == "tail" then
    self:fact(
      2,
      "order",
      added.name,
      added.name,
      "after",
      ("after = %q"):format(new[place - 1].name)
    )
  end
  if slot.shape == "tail" then
    slot.counter, slot.tail = self:field("int", "used"), self:field(any { "char", "short" }, "data")
    slot.counter.value, slot.tail.suffix = slot.elements, any { "[1]", "[]" }
    for _, fields in ipairs { old, new } do
      table.move({ slot.counter, slot.tail }, 1, 2, #fields + 1, fields)
    end
    local name = slot.tail.name
    self:fact(1, "field", name, name, "length", ("length = %q"):format(slot.counter.name))
  elseif math.random(3) == 1 then
    local type, name = any(OWN_SIZES):match("(%S+) (%S+)")
    slot.own_size = { type = type, name = name }
    table.insert(old, 1, slot.own_size)
    table.insert(new, 1, slot.own_size)
    self:fact(
      1,
      "struct",
      slot.struct,
      slot.struct,
      "size_member",
      ("size_member = %q"):format(name)
    )
  end
  return { old, new }
end

function Inventor:slot(number, usual)
  local slot = {
    name = "call" .. number,
    result = any { usual, usual, RESULTS[3], RESULTS[4], RESULTS[5] },
    use = any { "borrowed", "kept", "out", "inout" },
    shape = any { "one", "array", "tail" },
    pointer = any { "p", "item", "segs", "entries" },
    elements = any { 0, 3, 40 },
  }
  if slot.shape ~= "tail" and math.random(4) == 1 then
    slot.integers, slot.pointer =
      { "uint32_t", "uint64_t" }, slot.shape == "one" and "offset" or "values"
  else
    slot.struct = "item" .. number
    slot.fields = self:struct(slot)
  end
  slot.use = slot.shape == "tail" and slot.use == "out" and "inout" or slot.use
  local reads_only = slot.use == "borrowed" or slot.use == "kept"
  slot.const = reads_only and math.random(2) == 1 and "const " or ""
  slot.count = slot.shape == "array" and any(COUNTS)
  slot.count_first = math.random(2) == 1

  local name, pointer = slot.name, slot.pointer
  local length = slot.count and slot.count:match("%S+$") or "1"
  self:fact(1, "slot", name, name, slot.use, ("%s = { %q }"):format(slot.use, pointer))
  self:fact(1, "slot", name, name, "length = {", ("length = { %s = %q }"):format(pointer, length))
  if slot.result.failure then
    self:fact(1, "slot", name, name, "failure", ("failure = %q"):format(slot.result.failure))
  end
  return slot
end

-- The type that a slot's pointer points to.
function library.element(slot, version)
  return slot.struct and ("lib_%s_v%s_t"):format(slot.struct, version) or slot.integers[version]
end

-- `level` is narrower in the first release, so that a call can be refused.
function library.parameters(slot, version)
  local list = { ("%s%s *%s"):format(slot.const, library.element(slot, version), slot.pointer) }
  if slot.count then
    table.insert(list, slot.count_first and 1 or 2, slot.count)
  end
  return table.concat(list, ", ") .. (version == 1 and ", int level" or ", long level")
end

-- The header's declarations in order, each with its C.
function library.declarations(invented, version)
  local structs, slots = {}, {}
  for _, slot in ipairs(invented.slots) do
    local fields = {}
    for i, field in ipairs(slot.fields and slot.fields[version] or {}) do
      fields[i] = ("%s %s%s"):format(field.type, field.name, field.suffix or "")
    end
    structs[#structs + 1] = slot.struct
      and { name = library.element(slot, version), fields = fields }
    local parameters = library.parameters(slot, version)
    table.insert(slots, ("%s (*%s)(%s)"):format(slot.result.type, slot.name, parameters))
  end
  table.insert(slots, 1, "void (*mode)(lib_mode_t mode)")
  if version == 2 then
    table.insert(slots, invented.extra + 2, "void (*extra)(void)")
  end
  local enums = {
    { name = "lib_result_t", values = { "LIB_OK", "LIB_NO", "LIB_BIG", "LIB_SMALL" } },
    { name = "lib_mode_t", values = invented.modes[version] },
  }
  return enums, structs, slots
end

function library.header(invented, version)
  local enums, structs, slots = library.declarations(invented, version)
  local lines = { "#include <stdbool.h>", "#include <stdint.h>", "#include <sys/types.h>" }
  table.insert(lines, "struct lib_error;")
  for _, enum in ipairs(enums) do
    table.insert(
      lines,
      ("typedef enum { %s } %s;"):format(table.concat(enum.values, ", "), enum.name)
    )
  end
  table.insert(structs, { name = ("lib_v%d_t"):format(version), fields = slots })
  for _, struct in ipairs(structs) do
    local fields = table.concat(struct.fields, ";\n    ")
    table.insert(lines, ("typedef struct {\n    %s;\n} %s;"):format(fields, struct.name))
  end
  table.insert(lines, ("extern lib_v%d_t libPlugin_v%d;\n"):format(version, version))
  return table.concat(lines, "\n")
end

-- With `renumbers`, the second release inserts a value into an enum, which no spec can follow.
function library.invent(renumbers)
  local inventor = setmetatable({ ids = 0, facts = {} }, Inventor)
  local invented = { slots = {}, facts = inventor.facts, result = RESULTS[math.random(2)] }
  for number = 1, SLOTS do
    invented.slots[number] = inventor:slot(number, invented.result)
  end
  invented.modes = { { "LIB_READ", "LIB_WRITE", "LIB_ALL = 9" } }
  invented.modes[2] = table.move(invented.modes[1], 1, 3, 1, {})
  table.insert(invented.modes[2], renumbers and math.random(2) or math.random(3, 4), "LIB_APPEND")
  invented.extra = math.random(SLOTS - 1)
  inventor:fact(2, "slot", "extra", "extra", "missing", 'missing = "null"')
  inventor:fact(2, "order", "extra", "extra", "after", ('after = "call%d"'):format(invented.extra))
  return invented
end

return library
