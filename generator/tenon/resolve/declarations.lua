-- The words that name C things once for all versions: constants, enums, typedefs and externals.
local enums = require("tenon.resolve.enums")
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local parser = require("tenon.c.parser")
local types = require("tenon.c.types")

local declarations = {}

---@param scope Scope
---@param declaration Declaration
---@param text? string
---@return Declared?
function declarations.parse(scope, declaration, text)
  text = text or declaration.text
  local declared, problem = parser.declaration(text, declaration.word == "field")
  if not declared then
    local message = "cannot parse the %s '%s': %s"
    scope.diagnostics:error(declaration.at, message, declaration.word, text, problem)
  end
  return declared
end

---The name of a type that is being declared: `thing_t`, or `struct thing` with its keyword.
---@param scope Scope
---@param declaration Declaration
---@param text string
---@param keyword? string
---@return string?
function declarations.type_name(scope, declaration, text, keyword)
  local declared, problem = parser.declaration(text)
  local is_plain = declared and not (declared.name or declared.type.const or declared.type.atomic)
  local name = declared and is_plain and declared.type.name
  local tag = name and name:match("^(%a+) ")
  if name and (not tag or not keyword or tag == keyword) then
    return name
  end
  local message, cause = "'%s' is not a name for a %s%s", problem and ": " .. problem or ""
  scope.diagnostics:error(declaration.at, message, text, keyword or "type", cause)
end

---@param scope Scope
---@param declaration Declaration
---@param text string
---@return Enumerator?
local function parse_value(scope, declaration, text)
  local parsed, problem = parser.enumerator(text)
  if not parsed or parsed.name:find("{") then
    problem = problem or "its name cannot hold {N}"
    scope.diagnostics:error(declaration.at, "cannot parse '%s': %s", text, problem)
    return nil
  end
  return parsed
end

---@param scope Scope
---@param declaration Declaration
---@param version integer
function declarations.constant(scope, declaration, version)
  local parsed = parse_value(scope, declaration, declaration.text)
  if parsed and not parsed.expression then
    scope.diagnostics:error(declaration.at, 'a constant needs a value: "%s = ..."', parsed.name)
  elseif parsed then
    local constant = {
      name = parsed.name,
      expression = parsed.expression,
      value = scope:evaluate(parsed.expression),
      since = version,
      doc = declaration.attributes.doc,
      at = declaration.at,
    }
    if scope:add("values", constant.name, constant) then
      table.insert(scope.constants, constant)
    end
  end
end

---A later file may restate an enum to add values, or to remove some.
---@param scope Scope
---@param declaration Declaration
---@param version integer
function declarations.enum(scope, declaration, version)
  local name = declarations.type_name(scope, declaration, declaration.text, "enum")
  if not name then
    return
  end
  local enum = scope.types[name]
  local restated = enum and enum.kind == "enum" and enum.since < version
  if not restated then
    enum = scope:add_enum(name, version, declaration.at)
  end
  enum.doc = declaration.attributes.doc or enum.doc
  local enumerators = lists.map(declaration.items, function(item)
    return parse_value(scope, declaration, item)
  end)
  local site = { version = version, at = declaration.at }
  enum.missing = declaration.attributes.missing or enum.missing
  enums.state(scope, enum, enumerators, site)
  if declaration.attributes.removed then
    enums.remove(scope, enum, declaration.attributes.removed, site)
  end
  if #declaration.items == 0 and not restated then
    scope.diagnostics:error(declaration.at, "the enum %s has no values", name)
  end
end

---@param scope Scope
---@param declaration Declaration
---@param version integer
function declarations.typedef(scope, declaration, version)
  local declared, at = declarations.parse(scope, declaration), declaration.at
  if declared and (not declared.name or declared.name:find("{")) then
    scope.diagnostics:error(at, "a typedef needs a name, the same in all versions")
  elseif declared then
    local typedef = {
      kind = "typedef",
      name = declared.name,
      type = scope:bind(declared.type, { version = version, at = at }),
      doc = declaration.attributes.doc,
      at = at,
    }
    if scope:add("types", typedef.name, typedef) then
      table.insert(scope.typedefs, typedef)
    end
  end
end

---@param scope Scope
---@param declaration Declaration
---@param version integer
function declarations.external(scope, declaration, version)
  local name = declarations.type_name(scope, declaration, declaration.text)
  local attributes, at = declaration.attributes, declaration.at
  local external = { kind = "opaque", name = name, at = at }
  local include = attributes.include or ""
  if include:find("^<[%w_./+-]+>$") or include:find('^"[%w_./+-]+"$') then
    scope.includes[include] = true
    external.include = include
  else
    scope.diagnostics:error(at, 'an external type needs its header: include = "<name.h>"')
  end
  local like = attributes.like and declarations.parse(scope, declaration, attributes.like)
  if like then
    local type = scope:bind(like.type, { version = version, at = at })
    local size, align = layout.of(type)
    external.is_float = types.class(type) == "float"
    external.size, external.align = size, size and align
    if not size then
      scope.diagnostics:error(at, "%s", align)
    end
  end
  if name then
    scope:add("types", name, external)
  end
end

---A typedef is one C type, so it cannot follow a struct from version to version.
---@param scope Scope
function declarations.check_typedefs(scope)
  for _, typedef in ipairs(scope.typedefs) do
    types.each_named(typedef.type, function(named)
      local struct = named.entity.kind == "struct" and named.entity
      local newest, changed = struct, nil
      while newest and newest.lineage.at_version[newest.version + 1] do
        newest = newest.lineage.at_version[newest.version + 1]
        changed = (newest.layout == newest or newest.is_reinterpreted) and newest or changed
      end
      if struct and struct.lineage.scope == scope and changed then
        local message = "the typedef %s uses %s, which changes in v%d: write the type out instead"
        local name = struct.lineage.name
        scope.diagnostics:error(typedef.at, message, typedef.name, name, changed.version)
      end
    end)
  end
end

---A constant is a macro, so it would replace any member or parameter of its name.
---@param scope Scope
function declarations.check_macros(scope)
  local function check(name, at)
    local constant = scope:find("values", name)
    if constant and constant.expression then
      scope.diagnostics:error(at, "duplicate '%s': a constant has that name", name)
    end
  end
  for _, lineage in ipairs(scope.lineages) do
    for _, struct in pairs(lineage.at_version) do
      for _, member in ipairs(struct.listed or {}) do
        check(member.name, member.at)
        for _, part in ipairs(member.params or member.type.fields or {}) do
          check(part.name or "", member.at)
        end
      end
    end
  end
end

return declarations
