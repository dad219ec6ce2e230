-- The words that say what a number means: values, mask, strings and renumber. Each leaves a mark
-- on the bound type of the number, where planning finds it.
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")
local types = require("tenon.c.types")

local resolver = {}

---How one version's numbers become the next one's numbers or strings.
---@class Mapping
---@field name string of the fields and parameters that it is for
---@field word "strings"|"renumber"
---@field version integer the newer
---@field pairs { number: MappedValue, other: MappedValue }[] for `renumber`, the older and the newer
---@field other_number? string
---@field other_string? string
---@field at Position

---@class MappedValue
---@field text string a C expression, or else the string itself
---@field value integer|string

---The type of the one value, or of each, that a field or a parameter holds or points to.
---@param type CType
---@return CType
local function element_of(type)
  local inner = type.of or type.to and not types.is_char(type.to) and type.to
  return inner and element_of(inner) or type
end

---@param scope Scope
---@param name string an enum, or the start of some constants' names and then `*`
---@return Constant[]?
local function bits_named(scope, name)
  local prefix, enum = name:match("^(.+)%*$"), scope.types[name]
  if not prefix then
    return enum and enum.enumerators
  end
  local found = lists.map(scope.constants, function(constant)
    return constant.value and constant.name:sub(1, #prefix) == prefix and constant or nil
  end)
  return found[1] and found
end

---Marks the number in a bound type as one of an enum's values, or as made of some bits.
---@param scope Scope
---@param holder Member|Parameter
---@param at Position
function resolver.mark(scope, holder, at)
  local word = holder.mask and "mask" or holder.values and "values"
  local name, number = holder.mask or holder.values, element_of(holder.type)
  if not (word and name) then
    return
  end
  local enum = scope.types[name]
  local found = word == "mask" and bits_named(scope, name) or enum and enum.enumerators and enum
  if not found then
    local message = "%s names '%s', which is no enum of this family%s%s"
    local more = word == "mask" and ' and no "PREFIX*" of its constants' or ""
    scope.diagnostics:error(
      at,
      message,
      word,
      name,
      more,
      scope.diagnostics:suggest(name, scope.types)
    )
  elseif types.is_integer(number) then
    number[word] = found
  elseif not (holder.previous and holder.previous[word] == name) then
    scope.diagnostics:error(at, "%s is for an integer, and '%s' has none", word, holder.name)
  end
end

---@param scope Scope
---@param declaration Declaration
---@return { number: MappedValue, other: MappedValue }[]
local function read_pairs(scope, declaration)
  local diagnostics, at, implied = scope.diagnostics, declaration.at, 0
  local function number(text)
    local value, problem = scope:evaluate(text)
    if not value then
      diagnostics:error(at, "'%s' in %s: %s", text, declaration.word, problem)
    end
    return { text = value and text:match("^[%w_]+$") or tostring(value), value = value or 0 }
  end
  return lists.map(declaration.items, function(item)
    local left, right = item:match("^(.*) = (.+)$")
    if declaration.word == "strings" then
      local given, text = number(right or tostring(implied)), left or item
      implied = given.value + 1
      return { number = given, other = { text = text, value = text } }
    elseif left then
      return { number = number(left), other = number(right) }
    end
    diagnostics:error(at, "renumber lists \"OLD = NEW\", and '%s' is not that", item)
  end)
end

---@param type CType
---@return boolean
local function is_string(type)
  local pointee = types.pointee(type)
  return pointee ~= nil and types.is_char(pointee)
end

---@param diagnostics Diagnostics
---@param mapping Mapping
---@param holder Member|Parameter one that the version before has too
---@return boolean applies
local function apply(diagnostics, mapping, holder)
  local older, newer = element_of(holder.previous.type), element_of(holder.type)
  local applies = types.is_integer(older) and types.is_integer(newer)
  if mapping.word == "strings" then
    applies = types.is_integer(older) and is_string(newer)
      or is_string(older) and types.is_integer(newer)
  end
  if applies and newer.mapping then
    diagnostics:error(mapping.at, "duplicate %s of '%s'", mapping.word, mapping.name)
  elseif applies then
    newer.mapping, older.next_mapping = mapping, mapping
  end
  return applies
end

---Reads a `strings` or `renumber`, and marks every field and parameter of its name.
---@param scope Scope
---@param declaration Declaration
---@param structs Struct[] all of this version's, bound
function resolver.map(scope, declaration, structs)
  local mapping = lists.copy(declaration.attributes, {
    name = declaration.text,
    word = declaration.word,
    version = structs[1].version,
    pairs = read_pairs(scope, declaration),
    at = declaration.at,
  })
  local is_used = false
  for _, struct in ipairs(structs) do
    for _, member in ipairs(struct.members) do
      for _, holder in ipairs(member.params or { member }) do
        local is_named = holder.previous and holder.name == mapping.name
        is_used = is_named and apply(scope.diagnostics, mapping, holder) or is_used
      end
    end
  end
  if not is_used then
    local message = "%s names '%s', and no field or parameter of that name %s"
    local what = mapping.word == "strings" and "changes between a number and a string here"
      or "is a number in this version and the last"
    scope.diagnostics:error(mapping.at, message, mapping.word, mapping.name, what)
  elseif #declaration.items == 0 then
    scope.diagnostics:error(mapping.at, "%s lists no values", mapping.word)
  end
end

---Finds the structs in which the same bytes mean something else than in the version before. One
---that holds such a struct is one too, so this goes round until nothing more turns up.
---@param structs Struct[] without the table
function resolver.find_reinterpreted(structs)
  repeat
    local found = false
    for _, struct in ipairs(structs) do
      for _, member in
        ipairs(struct.previous and not struct.is_reinterpreted and struct.members or {})
      do
        local change = member.change
        if change.to_older or change.to_newer or change.when or meanings.changed(member.type) then
          struct.is_reinterpreted, found = true, true
        end
      end
    end
  until not found
end

return resolver
