-- Invents a family and a series of legal edits to it, for property_spec.lua.
-- Every slot, parameter and field keeps an `id` through its renames and moves.
local invent = {}

-- Lua's integers cannot hold all of uint64_t, which is as much as these tests ask of it.
invent.INTEGERS = {
  { "int8_t", -128, 127 },
  { "uint8_t", 0, 255 },
  { "short", -32768, 32767 },
  { "uint16_t", 0, 65535 },
  { "int", -(1 << 31), (1 << 31) - 1 },
  { "unsigned", 0, (1 << 32) - 1 },
  { "long", -math.maxinteger, math.maxinteger },
  { "size_t", 0, math.maxinteger },
  { "bool", 0, 1 },
}

-- Names that the generated code might want for itself.
local NAMES =
  { "result", "ladder", "to", "from", "i", "count", "table", "base", "misfit", "value", "x" }

local function any(list)
  return list[math.random(#list)]
end

local function copy(value)
  if type(value) ~= "table" or value[1] and type(value[1]) == "string" then
    return value
  end
  local result = {}
  for key, item in pairs(value) do
    result[key] = copy(item)
  end
  return result
end

local Inventor = {}
Inventor.__index = Inventor

function Inventor:item(taken, kind)
  self.ids = self.ids + 1
  local name = any(NAMES)
  name = taken[name] and name .. self.ids or name
  taken[name] = true
  return { id = self.ids, name = name, kind = kind, type = any(invent.INTEGERS) }
end

function Inventor:slot()
  self.ids = self.ids + 1
  local slot = { id = self.ids, name = "slot" .. self.ids, params = {}, taken = {} }
  for i = 1, math.random(0, 4) do
    slot.params[i] =
      self:item(slot.taken, any { "in", "in", "out", "struct_in", "struct_out", "struct_value" })
  end
  return slot
end

local function declaration(item)
  return (({
    ["in"] = "%s %s",
    out = "%s *%s",
    field = "%s %s",
    nested = "inner_v{N}_t %.0s%s",
    struct_in = "const outer_v{N}_t *%.0s%s",
    struct_out = "outer_v{N}_t *%.0s%s",
    struct_value = "outer_v{N}_t %.0s%s",
  })[item.kind]):format(item.type[1], item.name)
end

function invent.prototype(slot)
  local params = {}
  for i, param in ipairs(slot.params) do
    params[i] = declaration(param)
  end
  return ("demo_result_t %s(%s)"):format(
    slot.name,
    params[1] and table.concat(params, ", ") or "void"
  )
end

local function slot_text(slot, attributes)
  local outputs, inputs, lengths = {}, {}, {}
  for _, param in ipairs(slot.params) do
    local is_input = param.kind == "struct_in"
    inputs[#inputs + 1] = is_input and ("%q"):format(param.name) or nil
    lengths[#lengths + 1] = (is_input or param.kind:find("out")) and param.name .. ' = "1"' or nil
    outputs[#outputs + 1] = param.kind:find("out") and ("%q"):format(param.name) or nil
  end
  return ("slot %q { out = { %s }, borrowed = { %s }, length = { %s }, %s }"):format(
    invent.prototype(slot),
    table.concat(outputs, ", "),
    table.concat(inputs, ", "),
    table.concat(lengths, ", "),
    attributes
  )
end

local function stand_in(item)
  item.stand_in = math.random(0, item.type[3] == 1 and 1 or 100)
  return ('"%d"'):format(item.stand_in)
end

function Inventor:edit_slot(slot, previous)
  local choice, param, attributes = math.random(6), slot.params[1] and any(slot.params), ""
  local unedited = invent.prototype(slot)
  local number = param and not param.kind:find("struct")
  if choice == 1 then
    param = self:item(slot.taken, any { "in", "out" })
    param.strict = param.kind == "in" and math.random(3) == 1
    table.insert(slot.params, math.random(#slot.params + 1), param)
    attributes = ("default = { %s = %s }"):format(param.name, stand_in(param))
    attributes = attributes .. (param.strict and (", strict = { %q }"):format(param.name) or "")
  elseif choice == 2 and number then
    for i, old in ipairs(previous.params) do
      if old.id == param.id then
        local strict, default = old.strict, old.stand_in
        attributes = ("dropped = { %s = %s }"):format(param.name, stand_in(old))
        old.dropped, old.stand_in, old.strict = old.stand_in, default, strict
        table.remove(slot.params, i)
      end
    end
  elseif choice == 3 and number then
    param.type = any(invent.INTEGERS)
  elseif choice == 4 and param then
    local name = self:item(slot.taken).name
    attributes, param.name = ("was = { %s = %q }"):format(name, param.name), name
  elseif choice == 5 then
    attributes, slot.name = ("was = %q"):format(slot.name), slot.name .. "b"
  elseif param then
    table.insert(slot.params, 1, table.remove(slot.params))
  end
  return invent.prototype(slot) ~= unedited and slot_text(slot, attributes) or nil
end

function Inventor:edit_struct(name, struct, previous)
  local choice, index = math.random(4), math.random(#struct)
  local field = struct[index]
  local text
  if choice == 1 and field.kind == "field" then
    local old = field.type
    field.type = any(invent.INTEGERS)
    text = field.type ~= old and ("field %q"):format(declaration(field)) or ""
  elseif choice == 2 and field.kind == "field" and #struct > 1 then
    text = ("remove %q { dropped = %s }"):format(field.name, stand_in(field))
    previous[index].dropped = field.stand_in
    table.remove(struct, index)
  elseif choice == 3 then
    local old = field.name
    field.name = self:item(struct.taken).name
    text = ("field %q { was = %q }"):format(declaration(field), old)
  else
    local added = self:item(struct.taken, "field")
    table.insert(struct, index + 1, added)
    text = ("field %q { after = %q, default = %s }"):format(
      declaration(added),
      field.name,
      stand_in(added)
    )
  end
  return ('struct "%s_v{N}_t" { %s }'):format(name, text)
end

function Inventor:first()
  local version, lines = { slots = {}, inner = { taken = {} }, outer = { taken = {} } }, {}
  for _, name in ipairs { "outer", "inner" } do
    local struct, fields = version[name], {}
    for i = 1, math.random(2, 3) do
      struct[i] = self:item(struct.taken, name == "outer" and i == 2 and "nested" or "field")
      fields[i] = ("field %q"):format(declaration(struct[i]))
    end
    table.insert(lines, ('struct "%s_v{N}_t" { %s }'):format(name, table.concat(fields, ", ")))
  end
  for i = 1, 6 do
    version.slots[i] = self:slot()
    table.insert(lines, slot_text(version.slots[i], ""))
  end
  return version, lines
end

function Inventor:next(previous)
  local version, lines = copy(previous), {}
  for _, name in ipairs { "outer", "inner" } do
    lines[#lines + 1] = math.random(2) == 1
        and self:edit_struct(name, version[name], previous[name])
      or nil
  end
  for i, slot in ipairs(version.slots) do
    lines[#lines + 1] = math.random(3) > 1 and self:edit_slot(slot, previous.slots[i]) or nil
  end
  local missing = any { "null", "unsupported", "succeed" }
  local index = math.random(#version.slots)
  local victim = version.slots[index]
  if math.random(2) == 1 then
    local slot = self:slot()
    slot.missing = missing
    table.insert(lines, slot_text(slot, ("after = %q, missing = %q"):format(victim.name, missing)))
    table.insert(version.slots, index + 1, slot)
  elseif not table.concat(lines):find(victim.name .. "(", 1, true) then
    previous.slots[index].removed = missing
    table.insert(lines, ("remove %q { missing = %q }"):format(victim.name, missing))
    table.remove(version.slots, index)
  end
  return version, lines
end

-- Gives the versions, and the spec's files by name.
function invent.family(count)
  local inventor, versions, files = setmetatable({ ids = 0 }, Inventor), {}, {}
  for number = 1, count do
    local lines
    if number == 1 then
      versions[1], lines = inventor:first()
    else
      versions[number], lines = inventor:next(versions[number - 1])
    end
    files[("v%d.lua"):format(number)] = table.concat(lines, "\n")
  end
  return versions, files
end

return invent
