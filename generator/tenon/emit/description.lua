-- The constant tables of a layer, which tell the runtime what each call's arguments are.
-- runtime/layer/tenon_layer.h defines their C types.
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")

---@class LayerTables
---@field private family Family
---@field private out Writer
---@field private names table<string, string> of the definitions so far, by their content
---@field private fresh fun(wanted: string): string
---@field private structs table<Struct, string>
---@field private sites { name: string, fields: string[] }[]
local Tables = {}
Tables.__index = Tables

---@param family Family
---@return LayerTables
function Tables.new(family)
  local self = { family = family, out = text.writer(), fresh = text.namer {} }
  self.names, self.structs, self.sites = {}, {}, {}
  return setmetatable(self, Tables)
end

---@param wanted string a name for it, unless an equal type has one
---@param form string
---@param size integer
---@param items? string[]
---@return string address
function Tables:define_type(wanted, form, size, items)
  local content = ("%s %d %s"):format(form, size, table.concat(items or {}))
  if not self.names[content] then
    local name = self.fresh(wanted:gsub("[^%w_]+", "_") .. "_form")
    self.names[content] = "&" .. name
    if items and #items > 0 then
      self.out:open("static const tenon_item_t %s_items[] = {", name)
      self.out:line(table.concat(items, ",\n") .. ",")
      self.out:close("};")
    end
    local list = items and #items > 0 and ("%s_items, %d"):format(name, #items) or "NULL, 0"
    self.out:list(
      ("static const tenon_type_t %s = {"):format(name),
      { "TENON_" .. form, tostring(size), list },
      "};"
    )
  end
  return self.names[content]
end

---An enum's value as the runtime holds it: in a signed int.
---@param value integer
---@return integer
local function as_int(value)
  return (value + 0x80000000 & 0xffffffff) - 0x80000000
end

---@param constants Constant[]
---@param convert? fun(value: integer): integer
---@return string[]
local function named_values(constants, convert)
  return lists.map(constants, function(constant)
    local value = convert and convert(constant.value) or constant.value
    return ('{.name = "%s", .value = %d}'):format(constant.name, value)
  end)
end

---@param type CType
---@return CType element
local function element_of(type)
  type = types.strip(type)
  return type.kind == "array" and element_of(type.of) or type
end

---Bit-fields are left out, and an anonymous member's fields count as the struct's own.
---@param fields table[]
---@param base integer
---@return string[]
function Tables:field_items(fields, base)
  local items = {}
  for _, field in ipairs(fields) do
    if field.offset and (field.anonymous or not field.name) and field.type.fields then
      lists.extend(items, self:field_items(field.type.fields, base + field.offset))
    elseif field.offset and field.name and field.size > 0 then
      local type = self:type(element_of(field.type))
      local item = ('{"%s", %d, %s, %d}'):format(field.name, base + field.offset, type, field.size)
      table.insert(items, item)
    end
  end
  return items
end

---@param type CType
---@return string
function Tables:struct(type)
  local struct, size = types.struct(type), layout.of(type) or 0
  if not struct then
    return self:define_type("record", "STRUCT", size, self:field_items(type.fields, 0))
  end
  struct = struct.layout
  self.structs[struct] = self.structs[struct]
    or self:define_type(
      types.struct_name(struct),
      "STRUCT",
      size,
      self:field_items(struct.members, 0)
    )
  return self.structs[struct]
end

---@param type CType
---@param values? Constant[] names for an integer's values
---@return string address of its description
function Tables:type(type, values)
  type = types.strip(type)
  local class, entity = types.class(type), type.entity
  if class == "pointer" or (class == "opaque" and entity.size == 8) then
    return self:define_type("pointer", "POINTER", 8)
  elseif class == "void" then
    return self:define_type("void", "VOID", 0)
  elseif class == "struct" then
    return self:struct(type)
  elseif class == "enum" then
    return self:define_type(entity.name, "ENUM", 4, named_values(entity.enumerators, as_int))
  elseif class == "opaque" or entity.size > 8 then
    return self:define_type("bytes", "STRUCT", entity.size or 0)
  elseif class ~= "integer" then
    return self:define_type(entity.base, class:upper(), entity.size)
  elseif types.is_char(type) and not values then
    return self:define_type("char", "CHAR", 1)
  end
  local form = entity.signed == false and "UNSIGNED" or "SIGNED"
  local wanted = ("%s%d"):format(entity.signed == false and "uint" or "int", entity.size * 8)
  return self:define_type(
    values and "result" or wanted,
    form,
    entity.size,
    named_values(values or {})
  )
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

---How a value gets into a 64-bit word.
---@param type CType
---@return "cast"|"float"|"copy"|"address"
function Tables.passing(type)
  local class, size = types.class(type), layout.of(type)
  if class == "pointer" or types.is_integer(type) then
    return "cast"
  elseif class == "float" and size <= 8 then
    return "float"
  end
  return class == "opaque" and size == 8 and "copy" or "address"
end

---Validation poisons the first scalar of an output. In a union the callee may cover only part of it.
---@param type CType
---@return boolean
local function starts_with_union(type)
  type = element_of(type)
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

---@class Capture
---@field target? CType
---@field roles string[]
---@field length? integer
---@field length_in? integer

---@param call TracedCall
---@param argument TracedArgument
---@return integer? constant
---@return integer? parameter both nil if only C could work it out
function Tables:length_of(call, argument)
  for i, other in ipairs(call.arguments) do
    if other.name == argument.length and types.is_integer(other.type) then
      return nil, i
    end
  end
  local constant = self.family.scope:evaluate(argument.length)
  return constant and constant > 0 and constant < 1 << 31 and constant or nil, nil
end

local FLOW_ROLES = { ["in"] = { "READ" }, out = { "WRITTEN" }, inout = { "READ", "WRITTEN" } }

---What may be read behind an argument. The spec vouches for outputs and for arrays with a length.
---That an input is a string or one struct is a guess, so the runtime reads it with care.
---@param call TracedCall
---@param argument TracedArgument
---@return Capture
function Tables:capture(call, argument)
  local roles, target = lists.copy(FLOW_ROLES[argument.flow]), types.pointee(argument.type)
  local is_result = argument.name == "return"
  if not target then
    local is_indirect = Tables.passing(argument.type) == "address" and layout.of(argument.type)
    return is_indirect and { target = argument.type, roles = roles } or { roles = {} }
  end
  local class, is_text = types.class(target), types.is_char(target)
  if argument.ignored or class == "array" or (layout.of(target) or 0) == 0 then
    return { roles = {}, length = argument.name_size }
  end

  local capture = { target = target, roles = roles }
  if argument.length then
    capture.length, capture.length_in = self:length_of(call, argument)
    if not capture.length and not capture.length_in then
      return { roles = {} }
    end
  elseif argument.flow == "in" or is_result then
    local is_string = is_text and types.strip(target).const
    if #argument.kinds > 0 or not (is_string or (class == "struct" and not is_result)) then
      return { roles = {} }
    end
    is_text = true
  elseif argument.flow == "out" and not is_text and not argument.optional then
    local is_due = argument.roles.DONE or not call.is_poll
    roles[#roles + 1] = is_due and not starts_with_union(target) and "CHECKED" or nil
  end
  roles[#roles + 1] = is_text and "GUESSED" or nil
  return capture
end

---@param flags string[]
---@return string
local function bit_set(flags)
  return #flags > 0 and "TENON_" .. table.concat(flags, " | TENON_") or "0"
end

---@param call TracedCall
---@param argument TracedArgument
---@return string[] fields
function Tables:param(call, argument)
  local capture, kinds = self:capture(call, argument), 0
  local is_result = argument.name == "return" and call.has_result
  local fields = {
    ('.name = "%s"'):format(argument.name),
    ".type = " .. self:type(argument.type, is_result and result_names(self.family) or nil),
  }
  local function add(name, value)
    fields[#fields + 1] = value and (".%s = %s"):format(name, value)
  end
  -- The contract's roles need the value, which for an output or an array lies behind the pointer.
  local is_direct = argument.name == "return" or (argument.flow == "in" and not argument.length)
  local roles = capture.roles
  if is_direct or capture.target or argument.name_size then
    lists.extend(roles, lists.keys(argument.roles))
    for _, kind in ipairs(argument.kinds) do
      kinds = kinds | 1 << kind.number
    end
  end
  add("target", capture.target and self:type(capture.target))
  add("roles", #roles > 0 and bit_set(roles) or nil)
  add("kinds", kinds > 0 and ("0x%x"):format(kinds) or nil)
  add("length", capture.length)
  add("length_in", capture.length_in)
  return fields
end

---@param expression string
---@param type CType
---@return string
function Tables:result_word(expression, type)
  local value = self.family.scope:evaluate(expression)
  if value and types.class(type) == "enum" and as_int(value) ~= value then
    return tostring(as_int(value))
  end
  return expression
end

---Describes a call, unless another version's is the same.
---@param call TracedCall
---@param wanted string a name for it
---@return string constant the enumerator that numbers it
function Tables:site(call, wanted)
  local params = lists.map(call.arguments, function(argument)
    return self:param(call, argument)
  end)
  local traits, returns = {}, call.by_name["return"].type
  traits[#traits + 1] = call.has_result and "HAS_OK" or nil
  traits[#traits + 1] = call.busy and "HAS_BUSY" or nil
  traits[#traits + 1] = call.is_poll and "POLL" or nil
  traits[#traits + 1] = call.is_callback and "CALLBACK" or nil
  local tail = {
    tostring(#params),
    bit_set(traits),
    call.has_result and self:result_word(self.family.result.ok, returns) or "0",
    call.busy and self:result_word(call.busy, returns) or "0",
  }
  local content = call.name
    .. table.concat(tail, " ")
    .. table.concat(lists.map(params, table.concat))
  if self.names[content] then
    return self.names[content]
  end

  local name = self.fresh(wanted .. "_params")
  self.names[content] = self.fresh("site_" .. wanted)
  self.out:blank()
  self.out:open("static const tenon_param_t %s[] = {", name)
  for _, fields in ipairs(params) do
    self.out:list("{", fields, "},")
  end
  self.out:close("};")
  self.out:blank()
  local fields = lists.extend({ ('"%s"'):format(call.name), name }, tail)
  table.insert(self.sites, { name = self.names[content], fields = fields })
  return self.names[content]
end

---Everything described so far, and `tenon_schema`, which gathers it.
---@return string
function Tables:text()
  local out, kinds = self.out, self.family.contract.kinds
  local schema = { ('.family = "%s"'):format(self.family.name) }
  if #self.sites > 0 then
    out:open("enum {")
    for _, site in ipairs(self.sites) do
      out:line("%s,", site.name)
    end
    out:close("};")
    out:blank()
    out:open("static const tenon_site_t tenon_sites[] = {")
    for _, site in ipairs(self.sites) do
      out:list(("[%s] = {"):format(site.name), site.fields, "},")
    end
    out:close("};")
    lists.extend(schema, { ".sites = tenon_sites", ".site_count = " .. #self.sites })
  end
  if #kinds > 0 then
    out:blank()
    out:open("static const tenon_kind_t tenon_kinds[] = {")
    for _, kind in ipairs(kinds) do
      local request = kind.is_request and ", .is_request = true" or ""
      local loose = kind.loose and ", .is_loose = true" or ""
      local lasting = kind.lasting and ", .is_lasting = true" or ""
      out:line('{.name = "%s"%s%s%s},', kind.name, request, loose, lasting)
    end
    out:close("};")
    lists.extend(schema, { ".kinds = tenon_kinds", ".kind_count = " .. #kinds })
  end
  out:blank()
  out:list("static tenon_schema_t tenon_schema = {", schema, "};")
  return (out:text():gsub("\n$", ""))
end

return Tables
