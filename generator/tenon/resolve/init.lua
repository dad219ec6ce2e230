-- Turns a spec's declarations into one model. model.lua describes it.
local Scope = require("tenon.resolve.scope")
local contract = require("tenon.contract")
local declarations = require("tenon.resolve.declarations")
local files = require("tenon.files")
local lists = require("tenon.lists")
local load_spec = require("tenon.load")
local lookup = require("tenon.resolve.lookup")
local structs = require("tenon.resolve.structs")
local versions = require("tenon.resolve.versions")

local MOST_MEMBERS_IN_ALL = 50000
local OF_A_VERSION = lists.set {
  "slot",
  "field",
  "arm",
  "remove",
  "context",
  "convert",
  "strings",
  "renumber",
  "version",
}

---@param spec Spec
---@param diagnostics Diagnostics
---@return Declaration? family
---@return Declaration[] shared what else family.lua declares
local function read_family_file(spec, diagnostics)
  local family, shared = nil, {}
  for _, declaration in ipairs(spec.family.declarations) do
    if OF_A_VERSION[declaration.word] then
      diagnostics:error(declaration.at, "%s belongs in a version's file", declaration.word)
    elseif declaration.word ~= "family" then
      table.insert(shared, declaration)
    elseif family then
      diagnostics:error(declaration.at, "duplicate family: a folder holds one")
    else
      family = declaration
    end
  end
  for _, file in ipairs(spec.versions) do
    for _, declaration in ipairs(file.declarations) do
      if declaration.word == "family" then
        diagnostics:error(declaration.at, "duplicate family: it belongs in family.lua")
      end
    end
  end
  if not family then
    diagnostics:error({ file = spec.family.path, line = 1 }, 'there is no family "name" { ... }')
  elseif not family.text:find("^%a[%w_]*$") then
    diagnostics:error(family.at, "the family's name '%s' is not a C name", family.text)
  elseif not family.attributes.table then
    diagnostics:error(family.at, 'a family needs its table\'s type: table = "name_v{N}_t"')
  else
    return family, shared
  end
  return nil, shared
end

---@param family Family
---@param declaration Declaration
---@return Result?
local function read_result(family, declaration)
  local result, scope = declaration.attributes.result, family.scope
  if result and not (result.type and result.ok) then
    scope.diagnostics:error(family.at, "result needs at least type and ok")
  elseif result then
    local declared = declarations.parse(scope, declaration, result.type)
    local site = { version = family.versions[#family.versions].number, at = family.at }
    return declared and lists.copy(result, { type = scope:bind(declared.type, site) })
  end
end

local resolve

---An import is the folder of that name beside the spec, or else one of Tenon's own.
---@param family Family
---@param name string
---@param diagnostics Diagnostics
---@param imported table<string, Family|false> false while it is being read
---@return Family?
local function import(family, name, diagnostics, imported)
  if imported[name] == nil then
    local folder = ("%s/../%s"):format(family.folder, name)
    folder = files.is_folder(folder) and folder or ("%s/../spec/%s"):format(files.home, name)
    if not files.is_folder(folder) then
      return diagnostics:error(
        family.at,
        "cannot import %s: no such folder is beside this one",
        name
      )
    end
    imported[name] = false
    imported[name] = resolve(folder, diagnostics, imported) or false
  elseif not imported[name] and not diagnostics:failed() then
    diagnostics:error(family.at, "cannot import %s: the families import each other", name)
  end
  return imported[name] or nil
end

---@param family Family
---@param declaration Declaration
---@param diagnostics Diagnostics
---@param imported table<string, Family|false>
---@return Scope?
local function import_all(family, declaration, diagnostics, imported)
  local scopes, branch = {}, declaration.attributes.branch
  imported[family.name] = false
  for _, name in ipairs(lists.extend({ branch }, declaration.attributes.imports or {})) do
    local other = import(family, name, diagnostics, imported)
    if not other then
      return nil
    end
    family.branch = name == branch and other or family.branch
    table.insert(family.imports, other)
    lists.extend(family.inputs, other.inputs)
    lists.extend(lists.extend(scopes, { other.scope }), other.scope.imports)
  end
  return Scope.new(diagnostics, scopes)
end

---@param folder string
---@param diagnostics Diagnostics
---@param imported? table<string, Family|false>
---@return Family? family perhaps with errors in it; nil if there were too many to go on
function resolve(folder, diagnostics, imported)
  local spec = load_spec(folder, diagnostics)
  if not spec then
    return nil
  end
  local declaration, shared = read_family_file(spec, diagnostics)
  if not declaration then
    return nil
  end
  local attributes = declaration.attributes
  local family = {
    name = declaration.text,
    at = declaration.at,
    doc = attributes.doc,
    host = attributes.host,
    files = attributes.files or {},
    variable = attributes.variable,
    folder = spec.folder,
    inputs = spec.inputs,
    imports = {},
    versions = {},
    includes = {},
    verbatim = {},
  }
  family.scope = import_all(family, declaration, diagnostics, imported or {})
  local first = family.scope
    and structs.declare(family.scope, declaration, attributes.table, spec.versions[1].number)
  if not first then
    return nil
  end
  family.table = first.lineage
  family.table.doc, family.table.versioned = nil, family.table.versioned or #spec.versions > 1

  local settings, members_in_all = {}, 0
  for i, file in ipairs(spec.versions) do
    local list = i == 1 and lists.extend(shared, file.declarations) or file.declarations
    local version, its_settings, count =
      versions.resolve(family, file, list, attributes.required or false)
    family.versions[i], settings[version] = version, its_settings
    members_in_all = members_in_all + count
    if members_in_all > MOST_MEMBERS_IN_ALL then
      local message = "over the limit of %d members, counted over all versions"
      return diagnostics:error(version.at, message, MOST_MEMBERS_IN_ALL)
    end
  end
  family.scope.identities = {}
  declarations.check_typedefs(family.scope)
  declarations.check_macros(family.scope)
  family.result = read_result(family, declaration)
  family.lookup = lookup.resolve(family, declaration)
  lookup.name_symbols(family, settings)
  if not imported then
    family.contract =
      contract.resolve(family, spec.contract and spec.contract.declarations or {}, diagnostics)
  end
  return family
end

return resolve
