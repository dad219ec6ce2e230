-- Questions about bound C types, and their spelling.
local lists = require("tenon.lists")

local types = {}

---@class CType
---@field kind "named"|"pointer"|"array"|"function"|"record"|"enum"
---@field const? boolean
---@field volatile? boolean
---@field restrict? boolean
---@field atomic? boolean
---@field packed? boolean a field's own type: the field needs no alignment
---@field alignments? string[] likewise: the alignments that the field asks for, as written
---@field aligned? integer once bound, the largest of those
---@field name? string named: as written, with `struct ` if so
---@field entity? any named, once bound: a Builtin, Enum, Typedef, External, Opaque or Struct
---@field to? CType pointer
---@field decayed? boolean pointer: a parameter that was written as an array
---@field of? CType array
---@field bound? string array, or the pointer that a parameter's array became: its size as written
---@field count? integer array, once bound; nil for a flexible one
---@field returns? CType function
---@field params? { name?: string, type: CType }[] function
---@field variadic? boolean function
---@field keyword? string record: struct or union
---@field fields? table[] record: each has a type, and perhaps a name, bits and an offset
---@field enumerators? Enumerator[] enum, before binding turns it into a named type
---@field scope? Scope once bound, the family that it was bound in
---@field version? integer once bound, the version
---@field values? Enum an integer that holds one of these
---@field mask? Constant[] an integer that is made of these
---@field mapping? Mapping how it comes from the version before
---@field next_mapping? Mapping how it goes on to the next

---@alias TypeClass "void"|"bool"|"integer"|"enum"|"float"|"pointer"|"array"|"function"|"struct"|"opaque"

local CXX_KEYWORDS = {}
for word in
  ([[and asm catch class compl concept constexpr decltype delete explicit export friend mutable
  namespace new noexcept not operator or private protected public requires template this throw try
  typeid typename using virtual xor]]):gmatch("%S+")
do
  CXX_KEYWORDS[word] = true
end

---A member's or parameter's name in a header, which C++ has to read too.
---@param name string
---@return string
function types.portable(name)
  return CXX_KEYWORDS[name] and ("TENON_CXX(%s)"):format(name) or name
end

---@param pattern string
---@param version integer
---@return string
function types.at_version(pattern, version)
  return pattern:find("{N}", 1, true) and (pattern:gsub("{N}", tostring(version))) or pattern
end

---Where a name without {N} takes its version: `thing_t` becomes `thing_v{N}_t`.
---@param name string
---@return string
function types.pattern(name)
  if name:find("{N}", 1, true) then
    return name
  end
  local stem, suffix = name:match("^(.+)(_[st])$")
  return (stem or name) .. "_v{N}" .. (suffix or "")
end

---A struct's typedef name or its tag, if it has one.
---@param struct Struct
---@param which "typedef"|"tag"
---@return string?
function types.struct_word(struct, which)
  local name = struct[which] or struct.lineage[which]
  if not name or struct[which] or not struct.lineage.versioned then
    return name
  end
  return types.at_version(types.pattern(name), struct.version)
end

---@param struct Struct
---@return string
function types.struct_name(struct)
  return types.struct_word(struct, "typedef")
    or struct.lineage.keyword .. " " .. types.struct_word(struct, "tag")
end

---The type behind any typedefs.
---@param type CType
---@return CType
function types.strip(type)
  while type.entity and type.entity.type do
    local qualified = { const = type.const, volatile = type.volatile, atomic = type.atomic }
    qualified.version = type.version
    type = lists.copy(type.entity.type, qualified)
  end
  return type
end

---Like strip, for questions that ignore qualifiers and so need no copy.
---@param type CType
---@return CType
local function behind(type)
  while type.entity and type.entity.type do
    type = type.entity.type
  end
  return type
end

---@param type CType
---@return CType
function types.unqualified(type)
  local plain = lists.copy(type)
  plain.const, plain.volatile, plain.restrict, plain.atomic = nil, nil, nil, nil
  return plain
end

---@param type CType
---@return TypeClass
function types.class(type)
  type = behind(type)
  if type.kind ~= "named" then
    return type.kind == "record" and "struct" or type.kind --[[@as TypeClass]]
  end
  return type.entity.class or type.entity.kind
end

---What a pointer points to, or nil.
---@param type CType
---@return CType?
function types.pointee(type)
  return behind(type).to
end

---The struct that the type is, or nil.
---@param type CType
---@return Struct?
function types.struct(type)
  local entity = behind(type).entity
  return entity and entity.kind == "struct" and entity or nil
end

---@param type CType
---@return boolean
function types.is_char(type)
  local entity = behind(type).entity
  return entity ~= nil and entity.base == "char"
end

---@param type CType
---@return boolean
function types.is_integer(type)
  local class = types.class(type)
  return class == "integer" or class == "bool" or class == "enum"
end

---Calls `visit` for each named type inside, without entering structs or typedefs.
---@param type CType
---@param visit fun(named: CType, by_value: boolean)
---@param indirect? boolean
function types.each_named(type, visit, indirect)
  if type.kind == "named" then
    return visit(type, not indirect)
  end
  local inner = type.to or type.of or type.returns
  if inner then
    types.each_named(inner, visit, indirect or not type.of)
  end
  for _, part in ipairs(type.params or type.fields or {}) do
    types.each_named(part.type, visit, indirect or type.params ~= nil)
  end
end

---The names that an anonymous struct or union adds to the struct that holds it.
---@param type CType
---@return string[]
function types.inner_names(type)
  local names = {}
  for _, field in ipairs(type.fields or {}) do
    lists.extend(names, field.name and { field.name } or types.inner_names(field.type))
  end
  return names
end

---An anonymous struct or union goes by the first name inside it.
---@param type CType
---@return string?
function types.first_name(type)
  return types.inner_names(type)[1]
end

---@param type CType
---@return string
local function qualifiers(type)
  return (type.const and "const " or "") .. (type.volatile and "volatile " or "")
end

---@param type CType a field's
---@param without_packed? boolean
---@return string
local function placement(type, without_packed)
  if not type.packed and not type.aligned then
    return ""
  end
  local words = { type.packed and not without_packed and "packed" or nil }
  words[#words + 1] = type.aligned and ("aligned(%d)"):format(type.aligned)
  return words[1] and (" __attribute__((%s))"):format(table.concat(words, ", ")) or ""
end

---@param type CType
---@param loose? boolean
---@return string
local function identify(type, loose)
  type = types.strip(type)
  local prefix, entity = loose and "" or qualifiers(type), type.entity
  prefix = type.atomic and prefix .. "_Atomic " or prefix
  if type.kind == "pointer" then
    return prefix .. "*" .. types.identity(type.to, loose)
  elseif type.kind == "array" then
    return ("%s[%s]%s"):format(prefix, type.count or "", types.identity(type.of, loose))
  elseif type.kind == "function" then
    local params = lists.map(type.params, function(param)
      local own = param.type
      local is_qualified = own.const or own.volatile or own.atomic
      return types.identity(is_qualified and types.unqualified(own) or own)
    end)
    local dots = type.variadic and ",..." or ""
    return ("(%s%s)%s"):format(table.concat(params, ","), dots, types.identity(type.returns))
  elseif type.kind == "record" then
    return ("%s%s{%s}"):format(prefix, type.keyword, types.fields_identity(type.fields))
  elseif entity.kind == "struct" then
    return ("%s%s@%d"):format(prefix, entity.layout.lineage.name, entity.layout.version)
  end
  return prefix .. (entity.base or entity.name)
end

---Equal for two types exactly when C lets one stand for the other.
---@param type CType
---@param loose? boolean ignore const and volatile, except in functions
---@return string
function types.identity(type, loose)
  local known = not loose and type.scope and type.scope.identities
  if not known then
    return identify(type, loose)
  end
  known[type] = known[type] or identify(type)
  return known[type]
end

---@param fields { name?: string, type: CType, bits?: integer, when?: Constant[] }[]
---@return string
function types.fields_identity(fields)
  local parts = lists.map(fields, function(field)
    local type = types.identity(field.type) .. placement(field.type)
    return ("%s:%s:%s"):format(field.name or "", field.when and "arm" or field.bits or "", type)
  end)
  return table.concat(parts, ";")
end

---@class Spelling
---@field header? boolean names must suit C++ too, and records take several lines

---@param type CType
---@param style Spelling
---@return string
local function spell_record(type, style)
  local lines = lists.map(type.fields, function(field)
    return types.spell_field(field, style) .. ";"
  end)
  if not style.header then
    return ("%s { %s }"):format(type.keyword, table.concat(lines, " "))
  end
  return ("%s {\n    %s\n}"):format(type.keyword, (table.concat(lines, "\n"):gsub("\n", "\n    ")))
end

---@param type CType
---@return string
local function spell_named(type)
  local entity = type.entity
  if entity and entity.kind == "struct" then
    local tag = type.name:find(" ") and types.struct_word(entity, "tag")
    return tag and entity.lineage.keyword .. " " .. tag or types.struct_name(entity)
  end
  return type.name
end

---@param type CType
---@param style Spelling
---@return string
local function spell_qualifiers(type, style)
  local atomic = style.header and "TENON_ATOMIC " or "_Atomic "
  return type.atomic and qualifiers(type) .. atomic or qualifiers(type)
end

---A function type's parameters, without the parentheses.
---@param type CType
---@param style? Spelling
---@return string[]
function types.spell_params(type, style)
  local params = lists.map(type.params, function(param)
    return types.spell(param.type, param.name, style)
  end)
  params[#params + 1] = type.variadic and "..." or #params == 0 and "void" or nil
  return params
end

---The declaration of `name`, or the type alone. `name` may be any declarator, such as `f(int)`.
---@param type CType
---@param name? string
---@param style? Spelling
---@return string
function types.spell(type, name, style)
  style = style or {}
  local text = name and style.header and types.portable(name) or name or ""
  while type.kind == "pointer" or type.kind == "array" or type.kind == "function" do
    if type.kind == "pointer" then
      local words = spell_qualifiers(type, style) .. (type.restrict and "__restrict " or "")
      text = "*" .. (text == "" and words:sub(1, -2) or words .. text)
      text = (type.to.kind == "array" or type.to.kind == "function") and "(" .. text .. ")" or text
    elseif type.kind == "array" then
      text = ("%s[%s]"):format(text, type.bound or "")
    else
      text = ("%s(%s)"):format(text, table.concat(types.spell_params(type, style), ", "))
    end
    type = type.to or type.of or type.returns --[[@as CType]]
  end
  local base = type.kind == "record" and spell_record(type, style) or spell_named(type)
  return spell_qualifiers(type, style) .. base .. (text ~= "" and " " .. text or "")
end

---@param field { name?: string, anonymous?: boolean, type: CType, bits?: integer, is_byte_aligned?: boolean }
---@param style? Spelling
---@return string
function types.spell_field(field, style)
  local text = types.spell(field.type, not field.anonymous and field.name or nil, style)
  -- GCC warns of `packed` where it has nothing to do.
  local attributes = placement(field.type, style and style.header and field.is_byte_aligned)
  return (field.bits and ("%s : %d"):format(text, field.bits) or text) .. attributes
end

return types
