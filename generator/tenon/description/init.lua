-- A family's description: its slots, types and contract as the layer, a trace and the `tenon`
-- command know them. runtime/layer/description.h has the same in C.
local Types = require("tenon.description.types")
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local shortcuts = require("tenon.description.shortcuts")
local tables = require("tenon.plan.tables")
local types = require("tenon.c.types")

local description = {}

---@class DescribedParam
---@field name string
---@field type DescribedType
---@field target? DescribedType what it points to, if that is recorded
---@field roles string[] the runtime's names, less TENON_
---@field kinds? integer a bit for each kind of object that it may be
---@field length? integer
---@field length_in? integer
---@field tag_in? integer

---One signature of one slot or callback.
---@class DescribedSite
---@field number integer from 0
---@field name string
---@field label string the name with the table that first has it, such as v5_isend
---@field params DescribedParam[] the last is the result
---@field traits string[]
---@field ok string
---@field busy string both are C expressions
---@field events Event[]
---@field shortcuts Shortcuts

---A table whose slots get wrappers: one version's, or one of callbacks.
---@class DescribedTable
---@field name string
---@field type string in C
---@field calls TracedCall[]
---@field version? Version

---@class Description
---@field family Family
---@field types DescribedTypes
---@field result? DescribedType
---@field ok? string the result that means success, in C
---@field tables DescribedTable[] callbacks first
---@field sites DescribedSite[]
---@field site_of table<TracedCall, DescribedSite>

---How a value gets into a 64-bit word.
---@param type CType
---@return "cast"|"float"|"copy"|"address"
function description.passing(type)
  local class, size = types.class(type), layout.of(type)
  if class == "pointer" or types.is_integer(type) then
    return "cast"
  elseif class == "float" and size <= 8 then
    return "float"
  end
  return class == "opaque" and size == 8 and "copy" or "address"
end

---The struct that a type is or, through any number of pointers, leads to.
---@param type CType
---@return CType?
function description.struct_behind(type)
  local pointee = types.pointee(type)
  return pointee and description.struct_behind(pointee) or types.struct(type) and type or nil
end

---@param callbacks CallbackTable
---@return string
function description.table_name(callbacks)
  return (types.struct_name(callbacks.struct):gsub("^%a+ ", ""))
end

---The constants that name the values of the family's result.
---@param family Family
---@return Constant[]
local function result_names(family)
  local names = lists.copy(family.contract.results)
  local known = lists.by_name(names)
  for _, word in ipairs { "ok", "unsupported", "out_of_range" } do
    local constant = family.result[word] and family.scope:find("values", family.result[word])
    if constant and constant.value and not known[constant.name] then
      known[constant.name] = constant
      table.insert(names, constant)
    end
  end
  return names
end

---Validation poisons the first scalar of an output. In a union the callee may cover only part of it.
---@param type CType
---@return boolean
local function starts_with_union(type)
  type = Types.element_of(type)
  local struct = types.struct(type)
  local fields = struct and struct.members or type.fields
  if not fields then
    return false
  end
  local keyword = struct and struct.lineage.keyword or type.keyword
  for _, field in ipairs(fields) do
    if field.offset then
      return keyword == "union" or starts_with_union(field.type)
    end
  end
  return false
end

---@param family Family
---@param call TracedCall
---@param argument TracedArgument
---@return integer? constant
---@return integer? parameter both nil if only C could work it out
local function length_of(family, call, argument)
  for i, other in ipairs(call.arguments) do
    if other.name == argument.length and types.is_integer(other.type) then
      return nil, i
    end
  end
  local constant = family.scope:evaluate(argument.length)
  return constant and constant > 0 and constant < 1 << 31 and constant or nil, nil
end

---C does not tell a name from a message or a password, nor a string from a buffer with no NUL.
---So bytes, and arrays of numbers, stay out of a trace unless the contract says what they are.
---@param argument TracedArgument
---@param target CType
---@return boolean
local function may_be_data(argument, target)
  local class, size = types.class(target), layout.of(target)
  local is_bytes = class == "integer" and size == 1 or class == "opaque" and size ~= 8
  local is_explained = argument.shown or next(argument.roles)
  return not is_explained and (is_bytes or argument.length ~= nil and Types.is_data(target))
end

local FLOW_ROLES = { ["in"] = { "READ" }, out = { "WRITTEN" }, inout = { "READ", "WRITTEN" } }

---What is recorded behind an argument. The spec vouches for outputs and for arrays with a length.
---That an input can be read at all is a guess, unless it is a borrowed tagged union, so the runtime reads it with care.
---@param family Family
---@param call TracedCall
---@param argument TracedArgument
---@return { target?: CType, roles: string[], length?: integer, length_in?: integer }
local function capture_of(family, call, argument)
  local roles, target = lists.copy(FLOW_ROLES[argument.flow]), types.pointee(argument.type)
  if not target then
    local is_indirect = description.passing(argument.type) == "address" and layout.of(argument.type)
    return is_indirect and { target = argument.type, roles = roles } or { roles = {} }
  end
  local class, is_text = types.class(target), types.is_char(target)
  local is_sized = class ~= "array" and (layout.of(target) or 0) > 0
  local is_table = tables.target(family, argument.type)
  if argument.ignored or is_table or not is_sized or may_be_data(argument, target) then
    return { roles = {}, length = argument.name_size }
  end

  local capture, is_result = { target = target, roles = roles }, argument.name == "return"
  local is_guessed = is_text
  if argument.length then
    capture.length, capture.length_in = length_of(family, call, argument)
    if not capture.length and not capture.length_in then
      return { roles = {} }
    end
  elseif argument.flow == "in" or is_result then
    if #argument.kinds > 0 or not (argument.shown or (class == "struct" and not is_result)) then
      return { roles = {} }
    end
    local struct = types.struct(target)
    is_guessed = not (argument.hold == "borrowed" and struct and struct.chosen_by)
  elseif argument.flow == "out" and not is_text and not argument.optional then
    local is_due = argument.roles.DONE or not call.is_poll
    roles[#roles + 1] = is_due and not starts_with_union(target) and "CHECKED" or nil
  end
  roles[#roles + 1] = is_guessed and "GUESSED" or nil
  return capture
end

---@param self Description
---@param call TracedCall
---@param argument TracedArgument
---@return DescribedParam
local function param_of(self, call, argument)
  local capture, is_result = capture_of(self.family, call, argument), argument.name == "return"
  ---@type DescribedParam
  local param = lists.copy(capture, {
    name = argument.name,
    type = is_result and call.has_result and self.result or self.types:of(argument.type),
    target = capture.target and self.types:of(capture.target),
  })
  local tag = capture.target and Types.outer_tag(capture.target)
  for i, other in ipairs(call.arguments) do
    param.tag_in = other.name == tag and i or param.tag_in
  end
  -- The contract's roles need the value, which for an output or an array lies behind the pointer.
  local is_direct = is_result or (argument.flow == "in" and not argument.length)
  if is_direct or capture.target or argument.name_size then
    lists.extend(param.roles, lists.keys(argument.roles))
    for _, kind in ipairs(argument.kinds) do
      param.kinds = (param.kinds or 0) | 1 << kind.number
    end
  end
  return param
end

---@param family Family
---@param expression string
---@param type CType
---@return string
local function result_word(family, expression, type)
  local value = family.scope:evaluate(expression)
  if value and types.class(type) == "enum" and Types.as_int(value) ~= value then
    return tostring(Types.as_int(value))
  end
  return expression
end

---@param self Description
---@param call TracedCall
---@return DescribedSite site as yet with no number
local function site_of(self, call)
  local family, traits, returns = self.family, {}, call.by_name["return"].type
  traits[#traits + 1] = call.has_result and "HAS_OK" or nil
  traits[#traits + 1] = call.busy and "HAS_BUSY" or nil
  traits[#traits + 1] = call.is_poll and "POLL" or nil
  traits[#traits + 1] = call.is_callback and "CALLBACK" or nil
  for _, event in ipairs(call.events) do
    for _, fact in ipairs(lists.keys(event.places)) do
      event.places[fact].as = self.types:of(event.places[fact].type)
    end
  end
  return {
    name = call.name,
    events = call.events,
    params = lists.map(call.arguments, function(argument)
      return param_of(self, call, argument)
    end),
    traits = traits,
    ok = call.has_result and self.ok or "0",
    busy = call.busy and result_word(family, call.busy, returns) or "0",
  }
end

---@param family Family
---@return DescribedTable[]
local function tables_of(family)
  local found = lists.map(family.contract.callbacks, function(callbacks)
    local name, type = description.table_name(callbacks), types.struct_name(callbacks.struct)
    return { name = name, type = type, calls = callbacks.calls }
  end)
  for _, version in ipairs(family.versions) do
    table.insert(found, {
      name = "v" .. version.number,
      type = ("tenon_%s_v%d_t"):format(family.name, version.number),
      version = version,
      calls = lists.map(version.members, function(member)
        return family.contract.calls[member]
      end),
    })
  end
  return found
end

---A suite fills in and reads structs that no trace holds.
---@param self Description
local function add_structs(self)
  for _, version in ipairs(self.family.versions) do
    for _, member in ipairs(version.members) do
      for _, param in ipairs(member.is_slot and member.params or {}) do
        local struct = description.struct_behind(param.type)
        if struct then
          self.types:of(struct)
        end
      end
    end
  end
end

---Versions in which a slot is the same share its site.
---@param family Family
---@return Description
local function describe(family)
  local self = { family = family, types = Types.new(family), tables = tables_of(family) }
  self.sites, self.site_of = {}, {}
  if family.result and types.is_integer(family.result.type) then
    self.result = self.types:of(family.result.type, result_names(family))
    self.ok = result_word(family, family.result.ok, family.result.type)
  end
  local by_content = {}
  for _, each in ipairs(self.tables) do
    for _, call in ipairs(each.calls) do
      local site = site_of(self, call)
      local content = table.concat(
        { site.name, site.ok, site.busy, table.unpack(site.traits) },
        " "
      ) .. Types.content(site.params)
      if not by_content[content] then
        site.number, site.label = #self.sites, each.name .. "_" .. site.name
        site.shortcuts, by_content[content] = shortcuts(site, family.contract.kinds), site
        table.insert(self.sites, site)
      end
      self.site_of[call] = by_content[content]
    end
  end
  add_structs(self)
  return self
end

---@type table<Family, Description>
local described = setmetatable({}, { __mode = "k" })

---@param family Family
---@return Description
function description.of(family)
  described[family] = described[family] or describe(family)
  return described[family]
end

return description
