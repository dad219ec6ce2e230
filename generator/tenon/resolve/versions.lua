-- Resolves one version: its file's declarations, on top of the version before.
local arms = require("tenon.resolve.arms")
local context = require("tenon.resolve.context")
local declarations = require("tenon.resolve.declarations")
local lists = require("tenon.lists")
local meanings = require("tenon.resolve.meanings")
local members = require("tenon.resolve.members")
local structs = require("tenon.resolve.structs")

local versions = {}

---@param list Declaration[]
---@param ... string
---@return Declaration[]
local function having(list, ...)
  local words = lists.set { ... }
  return lists.map(list, function(declaration)
    return words[declaration.word] and declaration or nil
  end)
end

---The first version of a branch is the parent's table under another name.
---@param family Family
---@param struct Struct
---@param edits Declaration[]
local function inherit(family, struct, edits)
  local parent, diagnostics = assert(family.branch), family.scope.diagnostics
  local source = parent.table.at_version[struct.version]
  if not source then
    return diagnostics:error(family.at, "%s has no v%d to branch from", parent.name, struct.version)
  elseif edits[1] then
    diagnostics:error(
      edits[1].at,
      "a branch starts as %s v%d, unchanged",
      parent.name,
      struct.version
    )
  end
  for i, member in ipairs(source.members) do
    local own = members.carry(member)
    own.previous, own.origin, own.removal = nil, own, nil
    own.pinned = member.pinned or struct.version
    for _, param in ipairs(own.params or {}) do
      param.previous = nil
    end
    struct.members[i], struct.by_name[own.name] = own, own
  end
  struct.layout = source.layout
end

---Declares a struct and the types of its arms, and lists the edits to each.
---@param family Family
---@param declaration Declaration
---@param version Version
---@param edits { struct: Struct, declaration: Declaration }[]
---@return Struct?
local function declare_struct(family, declaration, version, edits)
  local struct = structs.declare(family.scope, declaration, declaration.text, version.number)
  if struct == version.table then
    local message = "the table's members are stated at the top level"
    return family.scope.diagnostics:error(declaration.at, message)
  elseif not struct then
    return nil
  end
  local items = lists.map(declaration.items, function(item)
    if item.word ~= "arm" then
      return item
    end
    local type, field = arms.expand(struct, item)
    local inner = type and declare_struct(family, type, version, edits)
    if inner then
      inner.lineage.holder = struct.lineage
      return field
    end
  end)
  table.insert(edits, { struct = struct, declaration = lists.copy(declaration, { items = items }) })
  return struct
end

---@param family Family
---@param version Version
---@param list Declaration[]
local function edit_structs(family, version, list)
  local scope, stated, edits = family.scope, {}, {}
  for _, declaration in ipairs(having(list, "struct", "union")) do
    declare_struct(family, declaration, version, edits)
  end
  for _, declaration in ipairs(having(list, "arm")) do
    scope.diagnostics:error(declaration.at, "an arm belongs inside a struct or a union")
  end
  for _, declaration in ipairs(having(list, "constant", "enum", "external", "typedef")) do
    declarations[declaration.word](scope, declaration, version.number)
  end
  for _, edit in ipairs(edits) do
    local struct = edit.struct
    stated[struct] = stated[struct] or {}
    members.edit({
      scope = scope,
      struct = struct,
      is_table = false,
      required = false,
      stated = stated[struct],
    }, edit.declaration.items)
    structs.name_own_members(struct, edit.declaration)
    local spare = edit.declaration.attributes.spare
    struct.lineage.spare = spare and scope:measure(spare, "spare", 1, edit.declaration.at)
      or struct.lineage.spare
    if #struct.members == 0 and (struct.previous or #edit.declaration.items == 0) then
      scope.diagnostics:error(edit.declaration.at, "%s has no fields", struct.lineage.name)
    end
  end
end

---@param family Family
---@param version Version
---@param list Declaration[]
local function read_converts(family, version, list)
  local diagnostics, shared = family.scope.diagnostics, {}
  for _, member in ipairs(version.members) do
    for _, param in ipairs(member.params or {}) do
      shared[param.name] = shared[param.name] or param.previous
    end
  end
  for _, declaration in ipairs(having(list, "convert")) do
    local name = declaration.text
    if not shared[name] then
      local message = "convert names '%s', which no slot takes in both this version and the last%s"
      diagnostics:error(declaration.at, message, name, diagnostics:suggest(name, shared))
    elseif version.converts[name] then
      diagnostics:error(declaration.at, "duplicate convert of '%s'", name)
    end
    version.converts[name] = declaration
  end
end

---@param family Family
---@param version Version
---@param list Declaration[]
---@return table attributes
local function read_settings(family, version, list)
  local first, second = table.unpack(having(list, "version"))
  if second then
    family.scope.diagnostics:error(second.at, "duplicate version: a file has one at most")
  end
  local settings = first and first.attributes or {}
  version.at = first and first.at or version.at
  version.doc, version.loses, version.release = settings.doc, settings.loses or {}, settings.release
  version.first_host, version.last_host = settings.first_host, settings.last_host
  local name = settings.table
    and declarations.type_name(family.scope, first, settings.table, "struct")
  if name and family.scope:add("values", name, { name = name, at = version.at }) then
    name = name:gsub("{N}", tostring(version.number))
    version.table[name:find(" ") and "tag" or "typedef"] = name:match("%S+$")
  end
  return settings
end

---@param family Family
---@param file VersionFile
---@param list Declaration[]
---@param required boolean
---@return Version version
---@return table settings the attributes of its `version`
---@return integer count of the members of its structs
function versions.resolve(family, file, list, required)
  local scope, previous = family.scope, family.versions[#family.versions]
  if previous then
    structs.advance(scope, file.number)
  end
  local struct = family.table.at_version[file.number]
  ---@type Version
  local version = {
    number = file.number,
    at = { file = file.path, line = 1 },
    table = struct,
    members = struct.members,
    previous = previous,
    adapters = file.adapters,
    loses = {},
    converts = {},
  }
  local settings = read_settings(family, version, list)
  edit_structs(family, version, list)
  local edits, contexts = having(list, "slot", "field", "remove"), having(list, "context")
  if family.branch and not previous then
    inherit(family, struct, edits)
  else
    local edit =
      { scope = scope, struct = struct, is_table = true, required = required, stated = {} }
    edit.closer = contexts[1] and contexts[1].attributes.closed_by
    members.edit(edit, edits)
  end
  local count = structs.finish(scope, file.number, struct)
  read_converts(family, version, list)
  context.resolve(scope.diagnostics, version, contexts)
  local current = structs.at(scope, file.number)
  for _, declaration in ipairs(having(list, "strings", "renumber")) do
    meanings.map(scope, declaration, current)
  end
  meanings.find_reinterpreted { table.unpack(current, 2) }

  for _, declaration in ipairs(having(list, "verbatim")) do
    table.insert(family.verbatim, declaration.text)
  end
  local has_slot = false
  for _, member in ipairs(struct.members) do
    has_slot = has_slot or member.is_slot
  end
  if not has_slot and not scope.diagnostics:failed() then
    scope.diagnostics:error(version.at, "the table has no slots")
  end
  return version, settings, count
end

return versions
