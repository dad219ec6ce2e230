-- tenon-gen module: compiles what `tenon` needs to know a family.
local build = require("tenon.module.build")
local cache = require("tenon.module.cache")
local common = require("tenon.commands.common")
local process = require("tenon.process")

---@param spec string
---@param folder string
---@return string? paths
---@return string? problem
local function build_into(spec, folder)
  local family = common.read(spec)
  if not family or not process.answer { "mkdir", "-p", "--", folder } then
    return nil
  end
  local libraries, problem = build.into(family, folder)
  return libraries and table.concat(libraries, "\n"), not libraries and tostring(problem) or nil
end

---@type Command
return {
  name = "module",
  summary = "Compile a family's module, with which `tenon` inspects, checks and wraps its plugins.",
  example = "tenon-gen module spec/store -o modules",

  declare = function(parser)
    parser:argument("spec_dir", common.SPEC_DIR)
    parser
      :option("-o --output", "Where to write, for TENON_MODULE_PATH. By default, in your cache.")
      :argname("DIR")
  end,

  run = function(arguments)
    if arguments.output == "" then
      return common.fail(common.USAGE, "the folder's name is empty")
    end
    local paths, problem
    if arguments.output then
      paths, problem = build_into(arguments.spec_dir, arguments.output)
    else
      paths, problem = cache.module_of(arguments.spec_dir, common.read)
    end
    if paths then
      return common.print(paths .. "\n")
    end
    return problem and common.fail(common.FAULT, "%s", problem) or common.FAULT
  end,
}
