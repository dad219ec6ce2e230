-- Follows each struct, and the table, from version to version.
local arms = require("tenon.resolve.arms")
local declarations = require("tenon.resolve.declarations")
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local members = require("tenon.resolve.members")
local pasted = require("tenon.resolve.pasted")
local types = require("tenon.c.types")

local structs = {}

---@param lineage Lineage
---@param version integer
---@return Struct
local function instantiate(lineage, version)
  local previous = lineage.at_version[version - 1]
  local struct = { kind = "struct", lineage = lineage, version = version, removed = {} }
  struct.members = previous and lists.map(previous.members, members.carry) or {}
  struct.by_name = lists.by_name(struct.members)
  struct.previous, struct.layout = previous, previous and previous.layout or struct
  struct.keyword, struct.chosen_by = (previous or lineage).keyword, previous and previous.chosen_by
  lineage.at_version[version] = struct
  lineage.first = lineage.first or struct
  return struct
end

---Carries every struct into a new version.
---@param scope Scope
---@param version integer
function structs.advance(scope, version)
  for _, lineage in ipairs(scope.lineages) do
    if lineage.at_version[version - 1] then
      instantiate(lineage, version)
    end
  end
end

---Makes the type's names known, so that a file may use them before it gets to their members.
---@param scope Scope
---@param declaration Declaration
---@param text string
---@param version integer
---@return Struct?
function structs.declare(scope, declaration, text, version)
  local keyword = declaration.word == "union" and "union" or "struct"
  local name = declarations.type_name(scope, declaration, text, keyword)
  local lineage, tag = name and scope.types[name], declaration.attributes.tag
  if not name then
    return nil
  elseif lineage and lineage.kind == "lineage" and lineage.first.version < version then
    lineage.doc = declaration.attributes.doc or lineage.doc
    local struct = lineage.at_version[version]
    if not struct then
      scope.diagnostics:error(declaration.at, "%s went with its arm, in an earlier version", name)
    elseif struct.chosen_by and not lineage.tag then
      struct.keyword = keyword
    end
    return struct
  elseif tag and not declarations.type_name(scope, declaration, keyword .. " " .. tag, keyword) then
    return nil
  end
  lineage = {
    kind = "lineage",
    name = name,
    keyword = keyword,
    typedef = not name:find(" ") and name or nil,
    tag = name:match(" (.*)") or tag,
    versioned = name:find("{") ~= nil or (tag or ""):find("{") ~= nil,
    scope = scope,
    at = declaration.at,
    doc = declaration.attributes.doc,
    at_version = {},
  }
  for _, spelling in pairs { lineage.typedef, lineage.tag and keyword .. " " .. lineage.tag } do
    if not scope:add("types", spelling, lineage) then
      return nil
    end
    scope.types[types.pattern(spelling)] = scope.types[types.pattern(spelling)] or lineage
  end
  table.insert(scope.lineages, lineage)
  return instantiate(lineage, version)
end

---Notes the fields that describe the struct itself. They do so in every version that has them.
---@param struct Struct
---@param declaration Declaration
function structs.name_own_members(struct, declaration)
  struct.chosen_by = declaration.attributes.chosen_by or struct.chosen_by
  for _, word in ipairs { "size_member", "version_member" } do
    local name = declaration.attributes[word]
    if name and not struct.by_name[name] then
      local diagnostics = struct.lineage.scope.diagnostics
      local message, hint =
        "%s names '%s', which %s does not have%s", diagnostics:suggest(name, struct.by_name)
      diagnostics:error(declaration.at, message, word, name, struct.lineage.name, hint)
    elseif name ~= nil then
      struct.lineage[word] = name and struct.by_name[name].origin
    end
  end
end

---Finds the structs that differ from the version before. One that holds such a struct, or points
---to one, differs too, so this goes round until nothing more turns up.
---@param current Struct[]
local function find_changed(current)
  local earlier = {}
  repeat
    local found = false
    for _, struct in ipairs(current) do
      if struct.previous and struct.layout ~= struct then
        earlier[struct] = earlier[struct] or types.fields_identity(struct.previous.members)
        local is_reshaped = struct.removed[1] or struct.keyword ~= struct.previous.keyword
        if is_reshaped or types.fields_identity(struct.members) ~= earlier[struct] then
          struct.layout, struct.lineage.versioned, found = struct, true, true
        end
      end
    end
  until not found
end

---@param struct Struct
---@param problem string
local function report_layout(struct, problem)
  local culprit, last = struct.members[1], struct.members[#struct.members]
  for _, member in ipairs(struct.members) do
    culprit = (layout.of(culprit.type) or 0) > 0 and member or culprit
  end
  if culprit.previous and not last.previous and layout.of(culprit.type) == 0 then
    culprit, problem = last, ("%s: add after = \"...\" to '%s'"):format(problem, last.name)
  end
  struct.lineage.scope.diagnostics:error(culprit.at, "%s", problem)
end

---@param scope Scope
---@param version integer
---@return Struct[] all that the version has, the table first
function structs.at(scope, version)
  return lists.map(scope.lineages, function(lineage)
    return lineage.at_version[version]
  end)
end

---Binds, compares and lays out every struct of a version, once all are edited.
---@param scope Scope
---@param version integer
---@param table_struct Struct
---@return integer count of members
function structs.finish(scope, version, table_struct)
  local count, current = 0, structs.at(scope, version)
  for _, struct in ipairs(current) do
    arms.settle(struct)
    for _, member in ipairs(struct.members) do
      members.bind(scope, member, version)
    end
    count = count + #struct.members
  end
  find_changed(current)
  for _, struct in ipairs(current) do
    if struct.previous and struct.listed then
      pasted.check(struct, struct == table_struct)
    end
    local size, problem = layout.struct(struct)
    if not size and struct.layout == struct then
      report_layout(struct, problem --[[@as string]])
    end
  end
  return count
end

return structs
