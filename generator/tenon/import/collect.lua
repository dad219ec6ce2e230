-- Gathers the table, and every type that it needs, as a spec would declare them.
local Tokens = require("tenon.c.tokens")
local builtins = require("tenon.c.builtins")
local fault = require("tenon.import.fault")
local lists = require("tenon.lists")
local member_reader = require("tenon.import.members")
local system = require("tenon.import.system")
local types = require("tenon.c.types")

---@class DraftMember
---@field name string
---@field text string its C, as the spec has it
---@field type CType for a slot, the function
---@field declared CType as the header has it
---@field is_slot boolean
---@field bits? integer
---@field doc? string

---A struct, a union, or the table.
---@class DraftRecord
---@field name string as the spec writes it
---@field c_name string as the header does
---@field tag? string
---@field definition Definition
---@field members DraftMember[]
---@field lineage? Lineage if the spec already has it
---@field fixed? Struct if it is an older version's or another family's, and so cannot change
---@field doc? string

---@class DraftEnum
---@field name string
---@field values { name: string, value: integer }[]
---@field doc? string

---@class Collected
---@field table DraftRecord
---@field records DraftRecord[] the others
---@field enums DraftEnum[]
---@field typedefs { name: string, text: string, doc?: string }[] each after those that it uses
---@field externals { name: string, include: string, like: string }[]
---@field constants { name: string, text: string, value?: integer }[]
---@field names table<string, boolean> every type and value that the draft can refer to
---@field doubts string[] what the draft cannot vouch for, each to become a todo

---@class Collector: Collected
---@field job ImportJob
---@field index Index
---@field done table<any, any>
---@field described table<string, boolean> the names of the records
---@field current? Definition the one whose members are being read
---@field place { file: SourceFile, line: integer }
local Collector = {}
Collector.__index = Collector

local VA_LISTS = lists.set { "__builtin_va_list", "__gnuc_va_list", "__va_list" }
local IF_UNCHANGED = "Check that it is the same in every version, or else convert it in adapters"
local INTEGERS = lists.set { "integer", "bool" }
local BY_SIZE = { [1] = "char", [2] = "short", [4] = "int", [8] = "long", [16] = "long double" }

---Gives up on the definition in hand. The next attempt treats it as opaque.
---@param message string a format
---@param ... any
function Collector:cannot(message, ...)
  local problem = ("%s:%d: %s"):format(self.place.file.path, self.place.line, message:format(...))
  error({ fault = problem, definition = self.current }, 0)
end

---@param message string a format
---@param ... any
function Collector:doubt(message, ...)
  local doubt = message:format(...)
  self.doubts[#self.doubts + 1] = not self.done[doubt] and doubt or nil
  self.done[doubt] = true
end

---@param expression string
---@return integer
function Collector:value(expression)
  return self.job.compiler:value(expression) or 4
end

---What the spec that is being continued has under a name, and the version that the name holds.
---@param name string
---@return any entity
---@return integer? version
function Collector:known(name)
  if self.job.base then
    return self.job.base.scope:find_type(name)
  end
end

---The spec's struct of that name, if it is an older version's or another family's.
---@param name string
---@return Struct?
function Collector:fixed(name)
  local lineage, version = self:known(name)
  if lineage and lineage.kind == "lineage" then
    local is_open = lineage.scope == self.job.base.scope
      and (not version or version == (self.job.named_version or self.job.number))
    return not is_open and (lineage.at_version[version or self.job.number] or lineage.first) or nil
  end
end

---A header may keep the older table beside the new one, and point to it, as PKCS#11 does.
---@param definition Definition
---@param c_name string
---@return Struct?
function Collector:older_table(definition, c_name)
  local base = self.job.base
  local lineage, version = self:known(c_name)
  if not base or lineage ~= base.table or definition == self.job.definition then
    return nil
  end
  local found = base.table.at_version[version] or base.table.first
  for _, each in ipairs(base.versions) do
    found = each.table.typedef == c_name and each.table or found
  end
  return found
end

---Whether a drafted type holds or points to a struct that a later version might change. A typedef
---could not follow that change, so the draft writes such a type out.
---@param type CType
---@return boolean
function Collector:may_change(type)
  local found = false
  types.each_named(type, function(named)
    found = found or self.described[named.name] == true
  end)
  return found
end

---@param name string
---@return string
function Collector:with_version(name)
  local number = self.job.named_version or "none"
  local general = name:gsub("%f[%a]([vV])" .. number .. "%f[%D]", "%1{N}")
  return (general:gsub("(%lV)" .. number .. "%f[%D]", "%1{N}"))
end

---The name that the draft declares a definition by: one that the spec knows, or one with the
---table's version in it, or its first.
---@param definition Definition
---@return string? name nil if it has none
function Collector:best_name(definition)
  local best, best_rank = nil, 0
  local names = lists.extend(lists.copy(definition.aliases), { definition.tag and definition.name })
  for _, name in ipairs(names) do
    local known, version = self:known(name)
    local rank = name == self.job.table and definition.aliases[1] and not name:find(" ") and 9
      or (known and known.kind ~= "typedef" and (version and 4 or 3) or 0)
        + (self:with_version(name) ~= name and 2 or 1)
    if rank > best_rank then
      best, best_rank = name, rank
    end
  end
  return best
end

---@param name string
---@param type CType
---@param place? Statement
function Collector:add_typedef(name, type, place)
  if not self.names[name] then
    self.names[name] = true
    local doc = place and not system.holds(place.file, self.job.own) and self.job.comments:of(place)
      or nil
    table.insert(self.typedefs, { name = name, text = types.spell(type, name), doc = doc })
  end
end

---@param definition Definition
---@return { name: string, value: integer }[]
function Collector:enumerators(definition)
  self.done[definition] = self.done[definition] or true
  return lists.map(definition.enumerators, function(written)
    local expression = definition.is_scoped and definition.tag .. "::" .. written or written
    local name = expression:gsub("::", "_")
    self.names[name] = true
    return { name = name, value = self:value(expression) }
  end)
end

---@param definition Definition
function Collector:as_constants(definition)
  for _, each in ipairs(self:enumerators(definition)) do
    table.insert(self.constants, lists.copy(each, { text = tostring(each.value) }))
  end
end

---An enum of the spec's has four bytes. Any other becomes an integer type and constants.
---@param definition Definition
---@param c_name string
---@return string name
function Collector:enum(definition, c_name)
  local size = self:value(("sizeof(%s)"):format(c_name))
  if size ~= 4 then
    self:as_constants(definition)
    local signed = self:value(("(%s)-1 < (%s)0"):format(c_name, c_name)) == 1
    return ("%sint%d_t"):format(signed and "" or "u", size * 8)
  end
  -- An enum has one name, so a tag comes first and a typedef can follow it.
  local known = self:known(c_name)
  local name = known and known.kind == "enum" and known.name
    or self:with_version(definition.tag and definition.name or c_name)
  local doc = self.job.comments:of(definition)
  table.insert(self.enums, { name = name, values = self:enumerators(definition), doc = doc })
  return name
end

---@param definition Definition
---@param c_name string
---@return string name
function Collector:record(definition, c_name)
  local record = { c_name = c_name, definition = definition, name = self:with_version(c_name) }
  local is_table = definition == self.job.definition and not self.records[1]
  local lineage = is_table and self.job.base and self.job.base.table or self:known(c_name)
  local older = self:older_table(definition, c_name)
  if older then
    record.lineage, record.fixed = lineage, older
    record.name = types.at_version(types.pattern(lineage.name), older.version)
  elseif lineage and lineage.kind == "lineage" then
    record.lineage, record.fixed = lineage, not is_table and self:fixed(c_name) or nil
    record.name = record.fixed and c_name or lineage.name
  elseif not c_name:find(" ") then
    record.tag = definition.tag and self:with_version(definition.tag)
  end
  record.doc = self.job.comments:of(definition)
  self.described[record.name] = true
  table.insert(self.records, record)
  return record.name
end

---A type of a system header's is left to that header.
---@param definition Definition
---@param c_name string
---@return string name
function Collector:external(definition, c_name)
  local include = system.public_header(definition.file, self.job.own)
  local size = self:value(("sizeof(%s)"):format(c_name))
  local align = self:value(("__alignof__(%s)"):format(c_name))
  if not (BY_SIZE[align] and include and size > 0) then
    self:cannot("a spec cannot describe '%s', of %d bytes aligned to %d", c_name, size, align)
  end
  local like = size == align and BY_SIZE[align] or ("%s[%d]"):format(BY_SIZE[align], size // align)
  table.insert(self.externals, { name = c_name, include = include, like = like })
  return c_name
end

Collector.members = member_reader.read

---@param definition Definition
---@return string
function Collector:inline(definition)
  if definition.keyword == "enum" and (definition.base or definition.attributes ~= "") then
    self:cannot("an enum without a name has a size of its own: give it a typedef")
  elseif definition.keyword == "enum" then
    local values = lists.map(self:enumerators(definition), function(each)
      return ("%s = %d"):format(each.name, each.value)
    end)
    return ("enum { %s }"):format(table.concat(values, ", "))
  end
  local members = lists.map(self:members(definition), function(member)
    return member.text .. ";"
  end)
  return ("%s { %s }"):format(definition.keyword, table.concat(members, " "))
end

---Declares a definition if need be.
---@param definition Definition
---@param by_value boolean
---@return string name
function Collector:define(definition, by_value)
  local c_name, problem = self:best_name(definition), self.job.opaque[definition]
  local foreign, known = system.holds(definition.file, self.job.own), c_name and self:known(c_name)
  local is_enum = definition.keyword == "enum"
  local include = foreign and c_name and system.public_header(definition.file, self.job.own)
  if include and self.job.base and not is_enum and not system.is_libc(include) then
    self:doubt("%s comes from %s, and is not described here. " .. IF_UNCHANGED, c_name, include)
  end
  if is_enum and definition.problem then
    self:cannot("a spec cannot describe an enum: %s", definition.problem)
  end
  if not c_name then
    return self:inline(definition)
  elseif problem and by_value then
    self:cannot("'%s' cannot be described:\n%s", c_name, problem)
  elseif problem or foreign and definition.tag and not by_value and not is_enum then
    if problem then
      self:doubt("%s is left opaque: %s. " .. IF_UNCHANGED, c_name, problem)
    end
    return definition.tag and definition.name or definition.keyword .. " " .. c_name
  elseif known and known.kind == "opaque" then
    if not foreign then
      self:doubt("the spec has %s as opaque, so it cannot be compared. " .. IF_UNCHANGED, c_name)
    end
    return c_name
  elseif not self.done[definition] then
    self.done[definition] = foreign
        and self:external(definition, definition.tag and definition.name or c_name)
      or is_enum and self:enum(definition, c_name)
      or self:record(definition, c_name)
    self.names[self.done[definition]] = true
  end
  return self.done[definition]
end

---@param name string
---@param by_value boolean
---@return CType
function Collector:typedef(name, by_value)
  local typedef = self.index.typedefs[name]
  local key = ("%s %s"):format(name, by_value)
  if not self.done[key] then
    self.done[key] = self:type(typedef.type, by_value)
  end
  -- Such a name is the C library's, which may also have it as a macro.
  if name:find("^__") or self.job.spelt_out[name] or self:may_change(self.done[key]) then
    return self.done[key]
  end
  self:add_typedef(name, self.done[key], typedef.statement)
  return { kind = "named", name = name }
end

---Whether the header gives a name that every spec knows, such as `bool`, a type of another size.
---@param name string
---@return boolean
function Collector:redefines(name)
  local typedef = self.index.typedefs[name]
  return typedef ~= nil
    and builtins[name].size ~= nil
    and not system.holds(typedef.statement.file, self.job.own)
    and self:value(("sizeof(%s)"):format(name)) ~= builtins[name].size
end

---A name that the header does not define, or defines in a way that the parser refused.
---@param name string
---@param by_value boolean
---@return string name
function Collector:undefined(name, by_value)
  local known, problem = self:known(name), self.index.refused[name]
  if problem and by_value then
    self:cannot("a spec cannot describe '%s': %s", name, problem)
  elseif problem then
    self:doubt("%s is left opaque: %s. " .. IF_UNCHANGED, name, problem)
    return "struct " .. name
  elseif known and known.kind == "lineage" then
    self:doubt("the header does not show the members of %s. " .. IF_UNCHANGED, name)
  elseif by_value or not name:find("^[su]%a+ ") then
    self:cannot("'%s' is incomplete, or a type that a spec cannot describe", name)
  end
  return name
end

---@param name string
---@param by_value boolean
---@return CType
function Collector:named(name, by_value)
  local typedef = self.index.typedefs[name]
  if typedef and typedef.is_tag then
    return self:named(typedef.type.name, by_value)
  end
  local definition, known = self.index:find(name), self:known(name)
  if builtins[name] and self:redefines(name) then
    return self:type(typedef.type, by_value)
  elseif builtins[name] or VA_LISTS[name] then
    return { kind = "named", name = builtins[name] and name or "va_list" }
  elseif definition and (self:fixed(name) or self:older_table(definition, name)) then
    self.done[name] = self.done[name] or self:record(definition, name)
    name = self.done[name]
  elseif definition then
    local own = { kind = "named", name = self:define(definition, by_value) }
    if
      name:find(" ")
      or self:with_version(name) == own.name
      or known and known.kind ~= "typedef"
    then
      return own
    elseif self:may_change(own) or self.job.spelt_out[name] or name == own.name then
      return own
    end
    self:add_typedef(name, own)
  elseif typedef and known and known.kind ~= "typedef" then
    return self:type(typedef.type, by_value) -- In the spec, the name is another kind of type.
  elseif typedef then
    return self:typedef(name, by_value)
  else
    name = self:undefined(name, by_value)
  end
  return { kind = "named", name = name }
end

---The type with the spec's names, and with numbers for its array sizes.
---@param type CType
---@param by_value boolean
---@return CType
function Collector:type(type, by_value)
  local basic = type.atomic and self.index:strip(type)
  if
    basic
    and not basic.to
    and not (builtins[basic.name] and INTEGERS[builtins[basic.name].class])
  then
    self:cannot("only an integer or a pointer can be _Atomic in a spec")
  elseif type.kind == "named" then
    local qualifiers = { const = type.const, volatile = type.volatile, atomic = type.atomic }
    return lists.copy(self:named(type.name, by_value), qualifiers)
  end
  local count = type.kind == "array" and type.bound and self:value(type.bound)
  local copy = lists.copy(type)
  copy.packed, copy.alignments = nil, nil
  copy.bound = count and count > 0 and tostring(count) or nil
  copy.to = type.to and self:type(type.to, false)
  copy.of = type.of and self:type(type.of, true)
  copy.returns = type.returns and self:type(type.returns, true)
  copy.params = type.params
    and lists.map(type.params, function(param)
      local own = self:type(param.type, true)
      if param.type.decayed then
        own = { kind = "array", of = own.to, bound = self:length(param.type.bound, type) }
      end
      return { name = param.name, type = own }
    end)
  return copy
end

---The size in a parameter's brackets: a number, or as written if other parameters give it.
---@param bound? string
---@param owner CType the function
---@return string?
function Collector:length(bound, owner)
  local params, constant, variable = {}, false, false
  for _, param in ipairs(owner.params) do
    params[param.name or ""] = true
  end
  for _, name in ipairs(Tokens.free_names(bound or "")) do
    constant, variable = constant or not params[name.text], variable or params[name.text]
  end
  if variable then
    return not constant and bound or nil
  end
  local count = bound and self:value(bound)
  return count and count > 0 and tostring(count) or nil
end

---@param job ImportJob
---@return Collected
return function(job)
  local collector =
    setmetatable({ job = job, index = job.index, place = job.definition }, Collector)
  for part in
    ("records enums typedefs externals constants names doubts done described"):gmatch("%S+")
  do
    rawset(collector, part, {})
  end
  if job.opaque[job.definition] then
    fault("%s", job.opaque[job.definition])
  end
  collector:define(job.definition, true)
  -- The list grows meanwhile.
  for _, record in ipairs(collector.records) do
    collector.current = record.definition
    record.members = record.fixed and {}
      or member_reader.name_all(collector, collector:members(record.definition))
  end
  collector.table = table.remove(collector.records, 1)
  local slots = lists.map(collector.table.members, function(member)
    return member.is_slot or nil
  end)
  if #slots == 0 and collector.doubts[1] then
    fault(
      "'%s' has no slot that a spec can describe:\n%s",
      job.table,
      table.concat(collector.doubts, "\n")
    )
  elseif #slots == 0 then
    fault("'%s' has no function pointers, so it is no table", job.table)
  end

  -- Flags and codes often travel as plain integers, so the header's other enums come along.
  for _, definition in ipairs(job.index.enums) do
    local name = collector:best_name(definition)
    if job.own[definition.file.path] and not (collector.done[definition] or definition.problem) then
      if name then
        collector:named(name, true)
      else
        collector:as_constants(definition)
      end
    end
  end
  return collector
end
