-- Sizes and offsets on 64-bit Linux. The header asserts them, so the compiler checks this file.
local types = require("tenon.c.types")

local layout = {}

local DEEPEST_NESTING = 64
local LARGEST_TYPE = 1 << 30

---@param value integer
---@param multiple integer
---@return integer
local function round_up(value, multiple)
  return (value + multiple - 1) // multiple * multiple
end

---Gives each field its size and offset.
---@param keyword string
---@param fields table[]
---@param depth integer
---@return integer? size
---@return integer|string align or why there is no size
local function place(keyword, fields, depth)
  local next_bit, last_bit, alignment = 0, 0, 1
  for i, field in ipairs(fields) do
    local size, align = layout.of(field.type, depth + 1)
    if not size then
      return nil, align
    elseif size == 0 and (i < #fields or i == 1 or keyword == "union" or depth > 0) then
      return nil, ("'%s' has no size, so it can only end a struct"):format(field.name)
    end
    ---@cast align integer
    local bit = keyword == "union" and 0 or next_bit
    local packed, asked = field.type.packed, field.type.aligned
    field.is_byte_aligned = align == 1 and not field.bits
    align = math.max(packed and 1 or align, asked or 1)
    field.offset, field.size = nil, nil
    if not field.bits then
      bit = round_up(bit, align * 8)
      field.offset, field.size = bit // 8, size
    else
      bit = round_up(bit, asked and asked * 8 or 1)
      local straddles = not packed and bit % (size * 8) + field.bits > size * 8
      bit = (field.bits == 0 or straddles) and round_up(bit, size * 8) or bit
    end
    next_bit = bit + (field.bits or size * 8)
    last_bit = math.max(last_bit, next_bit)
    if not field.bits or (field.name and not field.anonymous) then
      alignment = math.max(alignment, align)
    end
  end
  return round_up(last_bit, alignment * 8) // 8, alignment
end

---The arms of a struct lie in one anonymous union.
---@param struct Struct
---@param depth integer
---@return integer? size
---@return integer|string align or why there is no size
local function place_members(struct, depth)
  local fields, arms = {}, {}
  local union = { type = { kind = "record", keyword = "union", fields = arms } }
  for _, member in ipairs(struct.members) do
    arms[#arms + 1] = member.when and member or nil
    fields[#fields + 1] = not member.when and member or arms[1] == member and union or nil
  end
  local size, align = place(struct.keyword, fields, depth)
  for _, arm in ipairs(arms) do
    arm.offset = union.offset
  end
  return size, align
end

local placing = {}

---@param struct Struct
---@param depth? integer
---@return integer? size
---@return integer|string align or why there is no size
function layout.struct(struct, depth)
  if placing[struct] then
    return nil, ("'%s' contains itself"):format(struct.lineage.name)
  elseif not struct.size then
    placing[struct] = true
    local size, align = place_members(struct, depth or 0)
    placing[struct] = nil
    if not size then
      return nil, align
    end
    struct.size, struct.align = size, align --[[@as integer]]
  end
  return struct.size, struct.align
end

---@param type CType
---@param depth? integer
---@return integer? size
---@return integer|string align or why there is no size
function layout.of(type, depth)
  type, depth = types.strip(type), depth or 0
  local entity = type.entity
  if depth > DEEPEST_NESTING then
    return nil, ("structs nest over the limit of %d levels"):format(DEEPEST_NESTING)
  elseif type.kind == "pointer" then
    return 8, 8
  elseif type.kind == "array" then
    local size, align = layout.of(type.of, depth + 1)
    if size and size * (type.count or 0) > LARGEST_TYPE then
      return nil, "an array is over the limit of 1 GiB"
    end
    return size and size * (type.count or 0), align
  elseif type.kind == "record" then
    return place(type.keyword, type.fields, depth)
  elseif entity and entity.kind == "struct" then
    return layout.struct(entity, depth)
  elseif entity and entity.size then
    return entity.size, entity.align
  end
  return nil, ("'%s' has no known size: use a pointer to it"):format(types.spell(type))
end

return layout
