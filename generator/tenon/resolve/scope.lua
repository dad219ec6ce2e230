-- A family's names, and the binding of parsed types to them.
local builtins = require("tenon.c.builtins")
local enums = require("tenon.resolve.enums")
local evaluate = require("tenon.c.evaluate")
local lists = require("tenon.lists")
local types = require("tenon.c.types")

---@class Constant
---@field name string
---@field expression? string
---@field value? integer nil if it is not an integer
---@field since integer the first version that has it
---@field removed_in? integer
---@field doc? string
---@field at Position

---@class Enum
---@field kind "enum"
---@field name string as written, perhaps with `enum ` or {N}
---@field enumerators Constant[]
---@field since integer
---@field scope Scope
---@field missing? "unsupported"|"succeed" for a call with a value that the other version lacks
---@field size integer
---@field align integer
---@field doc? string
---@field at Position

---@class Typedef
---@field kind "typedef"
---@field name string
---@field type CType
---@field doc? string
---@field at Position

---A type that another header defines.
---@class External
---@field kind "opaque"
---@field name string
---@field include? string
---@field is_float? boolean so that it travels in other registers
---@field size? integer
---@field align? integer

---@class Scope
---@field diagnostics Diagnostics
---@field imports Scope[]
---@field types table<string, any> by each way to write them
---@field values table<string, Constant> constants and enumerators
---@field constants Constant[]
---@field enums Enum[]
---@field typedefs Typedef[]
---@field lineages Lineage[] the table among them
---@field tags string[] structs that are only ever pointed to
---@field includes table<string, boolean>
---@field identities? table<CType, string> remembered, once no struct can change any more
---@field has_atomics? boolean
---@field private hoisted table<CType, CType>
local Scope = {}
Scope.__index = Scope

---Stands in for a type that was reported, so that no other error follows from it.
local UNKNOWN = lists.copy(builtins.int, { unknown = true })

---@param diagnostics Diagnostics
---@param imports Scope[]
---@return Scope
function Scope.new(diagnostics, imports)
  local scope = { diagnostics = diagnostics, imports = imports }
  for part in ("types values constants enums typedefs lineages tags includes hoisted"):gmatch("%S+") do
    scope[part] = {}
  end
  return setmetatable(scope, Scope)
end

---@param kind "types"|"values"
---@param name string
---@return any
function Scope:find(kind, name)
  local found = self[kind][name]
  for _, import in ipairs(self.imports) do
    found = found or import[kind][name]
  end
  return found
end

---@param kind "types"|"values"
---@param name string
---@param entity { at: Position }
---@return boolean added
function Scope:add(kind, name, entity)
  local earlier = self:find("types", name) or self:find("values", name)
  if builtins[name] then
    self.diagnostics:error(entity.at, "duplicate '%s': C already has it", name)
  elseif earlier and earlier.at then
    local message = "duplicate '%s': it is already declared at %s:%d"
    self.diagnostics:error(entity.at, message, name, earlier.at.file, earlier.at.line)
  else
    self[kind][name] = entity
    return true
  end
  return false
end

---@param expression string
---@return integer? value
---@return string? problem
function Scope:evaluate(expression)
  return evaluate(expression, function(name)
    local constant = self:find("values", name)
    return constant and constant.value
  end)
end

---@param name string
---@param version integer
---@param at Position
---@return Enum
function Scope:add_enum(name, version, at)
  local enum =
    { kind = "enum", name = name, enumerators = {}, since = version, size = 4, align = 4, at = at }
  enum.scope = self
  self:add("types", name, enum)
  table.insert(self.enums, enum)
  return enum
end

---What a type's name stands for, and the version that the name fixes, if it holds one.
---@param name string
---@return any entity
---@return integer? version
function Scope:find_type(name)
  local entity = builtins[name] or self:find("types", name)
  if entity then
    return entity
  end
  for first, digits, after in name:gmatch("()(%d+)()") do
    entity = self:find("types", name:sub(1, first - 1) .. "{N}" .. name:sub(after))
    if entity then
      return entity, tonumber(digits)
    end
  end
end

---@class Site
---@field version integer what {N} means
---@field at Position

---@param name string
---@param site Site
---@return any entity
function Scope:bind_name(name, site)
  local entity, version = self:find_type(name)
  if not entity and name:find("^[su]%a+ [%w_]+$") then
    entity = { kind = "opaque", name = name }
    self.types[name] = entity
    table.insert(self.tags, name)
  elseif not entity then
    local known = lists.copy(builtins, self.types)
    for _, import in ipairs(self.imports) do
      known = lists.copy(known, import.types)
    end
    self.diagnostics:error(
      site.at,
      "unknown type '%s'%s",
      name,
      self.diagnostics:suggest(name, known)
    )
    return UNKNOWN
  end
  if entity.include then
    self.includes[entity.include] = true
  end
  if entity.kind ~= "lineage" then
    return entity
  elseif entity.scope ~= self and not entity.versioned then
    return entity.first
  end
  version = version or site.version
  if not entity.at_version[version] then
    self.diagnostics:error(site.at, "unknown type '%s': there is none at v%d", name, version)
  end
  return entity.at_version[version] or UNKNOWN
end

---@param expression string
---@param what string
---@param least integer
---@param at Position
---@return integer
function Scope:measure(expression, what, least, at)
  local value, problem = self:evaluate(expression)
  if not value or value < least or value > 1 << 30 then
    self.diagnostics:error(at, "the %s '%s': %s", what, expression, problem or "it is out of range")
    return 1
  end
  return value
end

---@param width? string
---@param type CType
---@param at Position
---@return integer?
function Scope:bit_width(width, type, at)
  local bits = width and self:measure(width, "bit-field width", 0, at)
  local is_plain = types.is_integer(type) and not types.strip(type).atomic
  if bits and not (is_plain and bits <= types.strip(type).entity.size * 8) then
    self.diagnostics:error(at, "'%s' cannot have %d bits", types.spell(type), bits)
    return nil
  end
  return bits
end

---An enum written in place gets a name, as two versions of a struct cannot both define it.
---@param template CType
---@param site Site
---@return CType
function Scope:hoist(template, site)
  if not self.hoisted[template] then
    local first = template.enumerators[1].name
    local name = ("tenon_%s_t"):format(first:lower())
    local enum = self.types[name] or self:add_enum(name, site.version, site.at)
    enums.state(self, enum, template.enumerators, site)
    self.hoisted[template] = lists.copy(template, { kind = "named", name = name })
    self.hoisted[template].enumerators = nil
  end
  return self.hoisted[template]
end

---Settles what C allows only for some values or types: alignments, and _Atomic.
---@param type CType bound
---@param at Position
function Scope:bind_attributes(type, at)
  for _, expression in ipairs(type.alignments or {}) do
    local value = self:measure(expression, "alignment", 1, at)
    if value & (value - 1) ~= 0 or value > 1 << 28 then
      self.diagnostics:error(at, "the alignment %d is not a power of two up to 256 MiB", value)
    end
    type.aligned = math.max(type.aligned or 1, value)
  end
  self.has_atomics = self.has_atomics or type.atomic
  if type.atomic and not (types.is_integer(type) or types.pointee(type)) then
    self.diagnostics:error(at, "only an integer or a pointer can be _Atomic in a spec")
  end
end

---@param template CType
---@param site Site
---@return CType
function Scope:bind(template, site)
  local type = lists.copy(template.kind == "enum" and self:hoist(template, site) or template)
  if type.kind == "named" then
    type.entity = self:bind_name(type.name, site)
    type.name = types.at_version(type.name, site.version)
  elseif type.kind == "pointer" then
    type.to = self:bind(type.to, site)
  elseif type.kind == "array" then
    type.of = self:bind(type.of, site)
    type.bound = type.bound and types.at_version(type.bound, site.version)
    type.count = type.bound and self:measure(type.bound, "array size", 1, site.at)
  elseif type.kind == "function" then
    type.returns = self:bind(type.returns, site)
    type.params = lists.map(type.params, function(param)
      return { name = param.name, type = self:bind(param.type, site) }
    end)
  else
    type.fields = lists.map(type.fields, function(field)
      local bound = self:bind(field.type, site)
      return { name = field.name, type = bound, bits = self:bit_width(field.width, bound, site.at) }
    end)
  end
  type.scope, type.version = self, site.version
  self:bind_attributes(type, site.at)
  return type
end

return Scope
