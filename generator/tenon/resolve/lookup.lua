-- How a host finds the table: the words symbol, entry, size_member and version_member.
local declarations = require("tenon.resolve.declarations")
local types = require("tenon.c.types")

local lookup = {}

---@param scope Scope
---@param declaration Declaration
---@param table_struct Struct
---@return string? name
---@return string? kind
local function read_entry(scope, declaration, table_struct)
  local declared = declarations.parse(scope, declaration, declaration.attributes.entry)
  if not declared then
    return nil
  end
  local type = scope:bind(declared.type, { version = table_struct.version, at = declaration.at })
  local function points_to_table(pointer)
    local pointee = pointer and types.pointee(pointer)
    return pointee and types.struct(pointee) == table_struct
  end
  local params = type.params or {}
  local only = #params == 1 and types.identity(type.returns) == "int" and params[1].type
  local kind = points_to_table(only) and "fills"
    or only and points_to_table(types.pointee(only)) and "allocates"
    or #params == 0 and points_to_table(type.returns) and "returns"
  if not kind or not declared.name then
    local message = "entry must be 'int f(TABLE *)', 'int f(TABLE **)' or 'const TABLE *f(void)'"
    scope.diagnostics:error(declaration.at, message)
    return nil
  end
  return declared.name, kind
end

---@param family Family
---@param word string
---@param name? string
local function check_member(family, word, name)
  local first = family.versions[1].table.by_name[name] or {}
  for _, version in ipairs(name and family.versions or {}) do
    local member = version.table.by_name[name]
    local usable = member and types.is_integer(member.type) and not member.bits
    if not usable or member.offset ~= first.offset or member.size ~= first.size then
      local message = "%s names '%s', which is not an integer in the same place in every version"
      return family.scope.diagnostics:error(family.at, message, word, name)
    end
  end
end

---@param family Family
---@return boolean
local function sizes_differ(family)
  local seen = {}
  for _, version in ipairs(family.versions) do
    if seen[version.table.size or 0] then
      return false
    end
    seen[version.table.size or 0] = true
  end
  return true
end

---@param family Family with its versions resolved
---@param declaration Declaration
---@return Lookup
function lookup.resolve(family, declaration)
  local attributes, scope = declaration.attributes, family.scope
  ---@type string?, string?
  local name, kind = attributes.symbol, "data"
  if (attributes.symbol == nil) == (attributes.entry == nil) then
    scope.diagnostics:error(family.at, 'a family needs symbol = "name_v{N}", or else an entry')
  elseif attributes.entry then
    name, kind = read_entry(scope, declaration, family.table.first)
  elseif not types.at_version(attributes.symbol, 1):find("^[%a_][%w_]*$") then
    scope.diagnostics:error(family.at, "the symbol '%s' is not a C name", name)
  end
  check_member(family, "size_member", attributes.size_member)
  check_member(family, "version_member", attributes.version_member)

  name = name or ""
  local per_version = name:find("{N}", 1, true) ~= nil
  if per_version and attributes.also then
    scope.diagnostics:error(
      family.at,
      "also is for a family with one symbol; a version has fallback"
    )
  end
  -- The size in a table that the host owns is the host's, so it says nothing of the plugin.
  local by_size = attributes.size_member ~= nil and kind ~= "fills" and sizes_differ(family)
  return {
    kind = kind or "data",
    name = name,
    also = attributes.also or {},
    per_version = per_version,
    shows_version = per_version
      or by_size
      or attributes.version_member ~= nil
      or #family.versions == 1,
    size_member = attributes.size_member,
    version_member = attributes.version_member,
  }
end

---Gives each version the symbol that hosts look up, and the one that only Tenon's loader does.
---@param family Family
---@param settings table<Version, table> the attributes of each version's `version`
function lookup.name_symbols(family, settings)
  local owner = {}
  for _, version in ipairs(family.versions) do
    local own = settings[version].symbol
    version.symbol = own
      or own == nil and types.at_version(family.lookup.name, version.number)
      or nil
    version.fallback = settings[version].fallback
    if not version.symbol then
      version.fallback = ("tenon_%s_plugin_v%d"):format(family.name, version.number)
    elseif family.lookup.per_version and owner[version.symbol] then
      local message = "duplicate symbol '%s': v%d has it"
      family.scope.diagnostics:error(version.at, message, version.symbol, owner[version.symbol])
    end
    if own ~= nil and not family.lookup.per_version then
      family.scope.diagnostics:error(version.at, "a symbol of its own needs {N} in the family's")
    end
    owner[version.symbol or ""] = version.number
  end
end

return lookup
