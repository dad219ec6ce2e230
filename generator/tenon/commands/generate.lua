-- tenon-gen generate: writes a family's files.
local common = require("tenon.commands.common")
local files = require("tenon.files")
local lfs = require("lfs")
local lists = require("tenon.lists")
local tenon = require("tenon")

---@param path string
---@return string
local function for_make(path)
  return (path:gsub("[ #:]", "\\%0"):gsub("%$", "$$"))
end

---The spec's folder is listed too, so that an added file is noticed.
---@param target string
---@param family Family
---@param mirrored Output[]
---@return string
local function depfile(target, family, mirrored)
  local inputs = lists.extend(tenon.sources(), family.inputs)
  for _, output in ipairs(mirrored) do
    inputs[#inputs + 1] = lfs.attributes(output.path, "mode") and output.path
  end
  return ("%s: %s\n"):format(for_make(target), table.concat(lists.map(inputs, for_make), " \\\n  "))
end

---@type Command
return {
  name = "generate",
  summary = "Write a family's header, shims, layers, callers, stub and reference page.",
  example = "tenon-gen generate spec/store -o generated/store",

  declare = function(parser)
    parser:argument("spec_dir", common.SPEC_DIR)
    parser
      :option("-o --output", "Where to write. Only files that differ are touched.")
      :argname("DIR")
      :count(1)
    parser:option("--depfile", "Also list what was read, for Make or Ninja."):argname("FILE")
    parser:option("--mirror", "Also keep a copy here, if it can be written."):argname("DIR")
  end,

  run = function(arguments)
    if arguments.output == "" or arguments.mirror == "" then
      return common.fail(common.USAGE, "the folder's name is empty")
    end
    local family = common.read(arguments.spec_dir)
    if not family then
      return common.FAULT
    end
    local emitted = tenon.emit(family)
    local function under(folder)
      return lists.map(folder and emitted or {}, function(file)
        return { path = folder .. "/" .. file.name, text = file.text }
      end)
    end
    local outputs, mirrored = under(arguments.output), under(arguments.mirror)
    local written, problem = files.write_all(mirrored)
    if not written then
      io.stderr:write(("tenon-gen: warning: %s\n"):format(problem))
    end
    if arguments.depfile then
      table.insert(
        outputs,
        { path = arguments.depfile, text = depfile(outputs[1].path, family, mirrored) }
      )
    end
    written, problem = files.write_all(outputs)
    return written and common.OK or common.fail(common.FAULT, "%s", problem)
  end,
}
