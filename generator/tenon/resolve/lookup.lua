-- How a host finds the table: the words symbol, entry, size_member and version_member.
local declarations = require("tenon.resolve.declarations")
local meanings = require("tenon.meanings")
local types = require("tenon.c.types")

local lookup = {}

---@param scope Scope
---@param declaration Declaration
---@param table_struct Struct
---@return string? name
---@return string? kind
---@return CType? result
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
  local only = #params == 1 and types.class(type.returns) == "integer" and params[1].type
  local is_int = only and types.identity(type.returns) == "int"
  local given = only and points_to_table(types.pointee(only)) and types.pointee(only)
  local kind = is_int and points_to_table(only) and "fills"
    or given
    and types.strip(types.pointee(given) --[[@as CType]]).const and "lends"
    or given and is_int and "allocates"
    or #params == 0 and points_to_table(type.returns) and "returns"
  if not kind or not declared.name then
    local message = "entry must be 'int f(TABLE *)', 'int f(TABLE **)' for a table from malloc,"
      .. " 'int f(const TABLE **)' for one that the plugin keeps, or 'const TABLE *f(void)'"
    scope.diagnostics:error(declaration.at, message)
    return nil
  end
  return declared.name, kind, type.returns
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
local function check_sizes_differ(family)
  local seen = {}
  for _, version in ipairs(family.versions) do
    local size = version.table.size or 0
    if seen[size] and not family.scope.diagnostics:failed() then
      local message = "size_member cannot tell v%d from v%d, which both have %d bytes: add a"
        .. " version_member, or shows_version = false if hosts are told the version"
      return family.scope.diagnostics:error(version.at, message, version.number, seen[size], size)
    end
    seen[size] = version.number
  end
end

---Whether a member is where it was, and means what it meant. A pointer to the table always does.
---@param family Family
---@param member Member
---@return boolean
local function is_unchanged(family, member)
  local function identity(type)
    return (types.identity(type):gsub(family.table.name:gsub("%p", "%%%0") .. "@%d+", "table"))
  end
  local earlier, change = assert(member.previous), member.change
  for i, param in ipairs(member.params or {}) do
    if param.previous ~= earlier.params[i] then
      return false
    end
  end
  return not (
      change.up
      or change.down
      or change.max
      or change.clear
      or change.never_null
      or change.least_rows
    )
    and not (change.to_older or change.to_newer or meanings.changed(member.type))
    and member.bits == earlier.bits
    and identity(member.type) == identity(earlier.type)
end

---Whether each version's table starts with the whole of the one before.
---@param family Family
---@return boolean
local function only_grows(family)
  for _, version in ipairs(family.versions) do
    for i, earlier in ipairs(version.previous and version.previous.members or {}) do
      local member = version.members[i]
      if not (member and member.previous == earlier and is_unchanged(family, member)) then
        return false
      end
    end
    if next(version.converts) then
      return false
    end
  end
  return true
end

---@param family Family with its versions resolved
---@param declaration Declaration
---@return Lookup
function lookup.resolve(family, declaration)
  local attributes, scope = declaration.attributes, family.scope
  ---@type string?, string?, CType?
  local name, kind, result = attributes.symbol, "data", nil
  if (attributes.symbol == nil) == (attributes.entry == nil) then
    scope.diagnostics:error(family.at, 'a family needs symbol = "name_v{N}", or else an entry')
  elseif attributes.entry then
    name, kind, result = read_entry(scope, declaration, family.table.first)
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
  local by_size = attributes.size_member ~= nil and kind ~= "fills"
  local shows = attributes.shows_version ~= false and (by_size or attributes.version_member ~= nil)
  if shows and not per_version and not attributes.version_member then
    check_sizes_differ(family)
  end
  return {
    kind = kind or "data",
    name = name,
    result = result,
    also = attributes.also or {},
    per_version = per_version,
    shows_version = per_version or shows or #family.versions == 1,
    append_only = attributes.append_only ~= false and only_grows(family),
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
