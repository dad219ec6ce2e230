-- tenon-gen new-plugin: a Meson project with a stub to fill in.
local Diagnostics = require("tenon.diagnostics")
local common = require("tenon.commands.common")
local files = require("tenon.files")
local lists = require("tenon.lists")
local process = require("tenon.process")
local stub = require("tenon.emit.stub")

local INSTALLED = files.home .. "/../spec/"

---@param template string
---@param holes table<string, string> each goes where `${name}` stands
---@return string
local function fill(template, holes)
  local text = assert(files.read_text(("%s/templates/plugin/%s.in"):format(files.home, template)))
  return (text:gsub("%${(%a+)}", function(hole)
    return assert(holes[hole], hole)
  end))
end

---The family and those that it imports, each after its own imports, less those of Tenon's.
---@param family Family
---@param found Family[]
---@return Family[] found
local function to_generate(family, found)
  if family.folder ~= INSTALLED .. family.name and not lists.by_name(found)[family.name] then
    for _, import in ipairs(family.imports) do
      to_generate(import, found)
    end
    table.insert(found, family)
  end
  return found
end

---The Meson that gives the family's shims and layers.
---@param family Family
---@param project string its folder, which need not exist yet
---@return string?
local function generated_sources(family, project)
  local parts = {}
  for i, each in ipairs(to_generate(family, {})) do
    local path = process.answer { "realpath", "-m", "--relative-to", project, "--", each.folder }
    if not path then
      return nil
    end
    parts[i] = fill("from-spec", { family = each.name, spec = path:gsub("[\\']", "\\%0") })
  end
  return parts[1] and table.concat(parts, "\n") or fill("installed", { family = family.name })
end

---A plain name means one of Tenon's families before it means a folder.
---@param argument string
---@return string?
local function spec_folder(argument)
  local known = lists.map(files.list(INSTALLED) or {}, function(name)
    return files.is_folder(INSTALLED .. name) and name or nil
  end)
  if lists.set(known)[argument] then
    return INSTALLED .. argument
  elseif files.is_folder(argument) then
    return argument
  end
  local hint = Diagnostics.new():suggest(argument, lists.set(known))
  local message = "'%s' is neither a spec's folder nor one of %s%s"
  common.fail(common.USAGE, message, argument, table.concat(known, ", "), hint)
end

---@type Command
return {
  name = "new-plugin",
  summary = "Start a plugin: a Meson project with a stub to fill in.",
  example = "tenon-gen new-plugin nccl_net nccl-net-mine --abi 8",

  declare = function(parser)
    parser:argument("family", "One of Tenon's, such as nccl_net, or the folder of a spec.")
    parser:argument("dir", "Where to write. The library takes its name from it.")
    parser:option("--abi", "The version to fill in. The newest if absent."):argname("N")
  end,

  run = function(arguments)
    local folder = spec_folder(arguments.family)
    local family = folder and common.read(folder)
    if not family then
      return folder and common.FAULT or common.USAGE
    end
    local newest = tostring(family.versions[#family.versions].number)
    local version = common.version(family, arguments.abi or newest)
    if not version then
      return common.USAGE
    end
    local project = process.answer { "realpath", "-m", "--", arguments.dir }
    local generated = project and generated_sources(family, project)
    if not (project and generated) then
      return common.FAULT
    end
    local name = project:match("[^/]*$"):gsub("[^%w_.+-]+", "-"):match("%w.*") or "plugin"
    local holes = { name = name, generated = generated:sub(1, -2) }
    return common.create(arguments.dir, {
      ["meson.build"] = fill("meson.build", holes),
      ["meson_options.txt"] = fill("meson_options.txt", holes),
      ["plugin.c"] = stub(family, version, name),
    })
  end,
}
