-- What a built plugin or host depends on, as named facts in sections. The lock records these.
local Tokens = require("tenon.c.tokens")
local lists = require("tenon.lists")
local types = require("tenon.c.types")

---@class Fact
---@field name string a member's begins with a dot
---@field value string
---@field at Position

---@class Section
---@field name string
---@field facts Fact[]
---@field at Position

---@class Survey
---@field family Family
---@field sections Section[]
---@field foreign any[] the enums, typedefs and externals of other families that were met
---@field met table<any, boolean>
---@field pending Struct[] the structs that the present version has yet to record
local Survey = {}
Survey.__index = Survey

local LOOKUPS = {
  data = "a data symbol",
  fills = "an entry point that fills it in",
  allocates = "an entry point that allocates it",
  lends = "an entry point that lends it",
  returns = "an entry point that returns it",
}

---@param name string
---@param at Position
---@return fun(name: string, value: any, at?: Position) add leaves out a fact without a value
function Survey:section(name, at)
  local section = { name = name, facts = {}, at = at }
  return function(key, value, where)
    if value then
      self.sections[#self.sections + 1] = #section.facts == 0 and section or nil
      table.insert(section.facts, { name = key, value = tostring(value), at = where or at })
    end
  end
end

---A name that stays as it is when a later version changes the struct, which its C name may not.
---@param struct Struct
---@param version? integer the version that refers to it
---@return string
local function stable_name(struct, version)
  local lineage = struct.lineage
  local current = lineage.at_version[version] or struct
  local name = current.layout == struct.layout and lineage.name or types.pattern(lineage.name)
  return types.at_version(name, struct.version)
end

---@param entity any
function Survey:meet(entity)
  if self.met[entity] or entity.kind == "builtin" then
    return
  end
  self.met[entity] = true
  if entity.kind == "struct" then
    table.insert(self.pending, entity)
  elseif self.family.scope.types[entity.name] ~= entity then
    table.insert(self.foreign, entity)
  end
  if entity.kind == "typedef" then
    types.each_named(entity.type, function(named)
      self:meet(named.entity)
    end)
  end
end

---The type with stable names, and with numbers for its array sizes.
---@param type CType
---@param version? integer
---@return CType
function Survey:settle(type, version)
  local function part(item)
    return lists.copy(item, { type = self:settle(item.type, version) })
  end
  local settled = lists.copy(type, { bound = type.count and tostring(type.count) })
  if type.entity then
    self:meet(type.entity)
    settled.name = type.entity.kind == "struct" and stable_name(type.entity, version) or type.name
  end
  for _, inner in ipairs { "to", "of", "returns" } do
    settled[inner] = type[inner] and self:settle(type[inner], version)
  end
  settled.params = type.params and lists.map(type.params, part)
  settled.fields = type.fields and lists.map(type.fields, part)
  settled.entity, settled.restrict = nil, nil
  return settled
end

---@param add fun(name: string, value: any, at?: Position)
---@param struct Struct
---@param version integer
function Survey:struct(add, struct, version)
  local lineage = struct.lineage
  local tag = struct.tag or lineage.typedef and lineage.tag
  add("tag", tag and types.at_version(tag, struct.version), lineage.at)
  add("size", struct.size)
  for i, member in ipairs(struct.members) do
    local type = self:settle(member.type, version)
    local place = member.offset and "at " .. member.offset
      or "after " .. (i > 1 and struct.members[i - 1].name or "nothing")
    local spelt = types.spell_field { type = type, bits = member.bits }
    add("." .. member.name, ("%s, %s"):format(place, spelt), member.at)
    for _, constant in ipairs(member.when or {}) do
      add("arm for " .. constant.name, member.name, member.at)
    end
  end
  add("chosen_by", struct.by_name[struct.chosen_by] and struct.chosen_by, lineage.at)
end

---@param version Version
function Survey:version(version)
  local family, number, own = self.family, version.number, version.table
  local add = self:section("v" .. number, version.at)
  local usual = version.symbol == types.at_version(family.lookup.name, number)
  add("symbol", version.symbol or "(none)", usual and family.at or version.at)
  add("fallback", version.fallback)
  add("type", own.typedef or stable_name(own), own.typedef and version.at or family.at)
  self.met[own] = true
  for _, lineage in ipairs(family.scope.lineages) do
    self:meet(lineage.at_version[number] or own)
  end
  self:struct(add, own, number)
  local add_length = self:section(("v%d lengths"):format(number), version.at)
  for _, slot in ipairs(own.members) do
    for i, param in ipairs(slot.params or {}) do
      local name = ("%s parameter %d"):format(slot.name, i)
      add_length(name, param.length and family.scope:evaluate(param.length), slot.at)
    end
  end
  local recorded = {}
  -- The list grows meanwhile, by the structs of other families that these refer to.
  for _, struct in ipairs(self.pending) do
    local name = stable_name(struct, number):match("%S+$")
    local heading = ("v%d %s %s"):format(number, struct.keyword, name)
    if not recorded[heading] then
      recorded[heading] = true
      self:struct(self:section(heading, struct.lineage.at), struct, number)
    end
  end
  -- Each version lists all that it uses, so that none leans on another's entries.
  for entity in pairs(self.met) do
    self.met[entity] = entity.kind ~= "struct" and entity.kind ~= "typedef" or nil
  end
  self.pending = {}
end

---An expression with its blanks made regular.
---@param expression string
---@return string
local function regular(expression)
  local spaced = Tokens.parse(expression, function(tokens)
    local words = {}
    while tokens:peek().kind ~= "end" do
      table.insert(words, tokens:take().text)
    end
    return table.concat(words, " ")
  end) or expression
  return (spaced:gsub("%c", function(control)
    return ("\\%03o"):format(control:byte())
  end))
end

---The names that hold for all versions.
function Survey:shared()
  local scope, at = self.family.scope, self.family.at
  local externals = lists.map(lists.keys(scope.types), function(name)
    return scope.types[name].kind == "opaque" and scope.types[name] or nil
  end)
  local entities, seen = {}, {}
  for _, list in ipairs { scope.enums, scope.typedefs, externals, self.foreign } do
    for _, entity in ipairs(list) do
      entities[#entities + 1] = not seen[entity] and entity or nil
      seen[entity] = true
    end
  end
  local add_constant = self:section("constants", at)
  for _, constant in ipairs(scope.constants) do
    add_constant(constant.name, constant.value or regular(constant.expression), constant.at)
  end
  local add_typedef, add_external = self:section("typedefs", at), self:section("externals", at)
  for _, entity in ipairs(entities) do
    if entity.kind == "typedef" then
      add_typedef(entity.name, types.spell(self:settle(entity.type)), entity.at)
    elseif entity.kind == "enum" then
      local name = entity.name:gsub("^enum ", "tag ")
      local add = self:section("enum " .. name, entity.at)
      for _, enumerator in ipairs(entity.enumerators) do
        add(enumerator.name, enumerator.value, enumerator.at)
      end
    elseif entity.size then
      local room = ("%d bytes, aligned to %d"):format(entity.size, entity.align)
      add_external(entity.name, entity.is_float and room .. ", floating" or room, entity.at)
    end
  end
end

---@param family Family
---@return Section[]
return function(family)
  local survey =
    setmetatable({ family = family, sections = {}, foreign = {}, met = {}, pending = {} }, Survey)
  local add = survey:section("family", family.at)
  add("name", family.name)
  add("lookup", LOOKUPS[family.lookup.kind])
  add("size_member", family.lookup.size_member)
  add("version_member", family.lookup.version_member)
  add("ok", family.result and (family.scope:evaluate(family.result.ok) or family.result.ok))
  for _, version in ipairs(family.versions) do
    for _, typedef in ipairs(family.scope.typedefs) do
      if typedef.at.file == version.at.file or typedef.at.file == family.at.file then
        survey:meet(typedef)
      end
    end
    survey:version(version)
  end
  local versions = survey.sections
  survey.sections = { table.remove(versions, 1) }
  survey:shared()
  return lists.extend(survey.sections, versions)
end
