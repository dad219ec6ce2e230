-- Restates what moves a struct's members (its attributes, theirs, and #pragma pack) as `packed`
-- and `aligned` on each member. The compiler confirms the result afterwards.
local builtins = require("tenon.c.builtins")
local lists = require("tenon.lists")
local parser = require("tenon.c.parser")

local placement = {}

---The largest alignment that is asked for, or 1.
---@param collector Collector
---@param asked Placement|CType
---@return integer
local function requested(collector, asked)
  local largest = 1
  for _, text in ipairs(asked.alignments or {}) do
    local declared = parser.declaration(text)
    local name = declared and (declared.type.name or "void")
    local is_type = name and (builtins[name] or collector.index.typedefs[name] or name:find(" "))
    largest =
      math.max(largest, collector:value(is_type and ("__alignof__(%s)"):format(text) or text))
  end
  return largest
end

---The alignment that a type has on its own.
---@param collector Collector
---@param type CType as the header has it
---@return integer
local function natural(collector, type)
  local definition = collector.index.definitions[type.name]
  if type.kind ~= "named" then
    return type.of and natural(collector, type.of) or 8
  elseif not definition or definition.tag then
    return builtins[type.name] and builtins[type.name].align
      or collector:value(("__alignof__(%s)"):format(type.name))
  end
  -- The compiler cannot be asked about a type that has no name.
  local largest = definition.keyword == "enum" and 4 or 1
  for _, member in ipairs(definition.keyword ~= "enum" and collector:members(definition) or {}) do
    local own = member.type.packed and 1 or natural(collector, member.declared)
    largest = math.max(largest, own, member.type.aligned or 1)
  end
  return largest
end

---@param member DraftMember
---@param packed? boolean
---@param aligned integer
local function set(member, packed, aligned)
  -- No attribute can be written on these. If one was needed, the layouts will differ.
  if not member.is_slot and (member.name or member.bits) then
    member.type = lists.copy(member.type)
    member.type.packed, member.type.aligned = packed or nil, aligned > 1 and aligned or nil
  end
end

---@param collector Collector
---@param definition Definition
---@param own Placement the definition's own attributes
---@param members DraftMember[]
function placement.apply(collector, definition, own, members)
  local limit, whole = definition.pack, requested(collector, own)
  for _, member in ipairs(members) do
    local packed, aligned =
      own.packed or member.declared.packed, requested(collector, member.declared)
    local usual = limit and not packed and natural(collector, member.declared)
    aligned = math.min(aligned, limit or aligned)
    if usual and member.bits then
      -- Under the pragma, bit-fields follow each other closely, and still align the struct.
      packed, whole = true, math.max(whole, member.name and math.min(usual, limit) or 1)
    elseif usual and usual > limit then
      packed, aligned = true, limit --[[@as integer]]
    end
    set(member, packed, aligned)
  end
  set(members[1], members[1].type.packed, math.max(whole, members[1].type.aligned or 1))
end

return placement
