-- tenon-gen import: drafts a version from a C header.
local common = require("tenon.commands.common")
local lfs = require("lfs")
local lists = require("tenon.lists")

---@param draft Draft
---@return string
local function as_one_file(draft)
  if not draft.family then
    return draft.version
  end
  local heading =
    "-- This is v%d.lua. Beside it goes a family.lua like this; with -o both are written.\n"
  local family = draft.family:gsub("([^\n]*)\n", function(line)
    return line == "" and "--\n" or ("--   %s\n"):format(line)
  end)
  return ("%s--\n%s\n%s"):format(heading:format(draft.number), family, draft.version)
end

---@type Command
return {
  name = "import",
  summary = "Draft a first version from a C header, or with --after the next one.",
  example = "tenon-gen import store.h --table store_v1_t -I include -o spec/store",

  declare = function(parser)
    parser:argument("header", "It must compile on its own, as C with $CC or as C++ with $CXX.")
    parser:option("--table", "The struct of function pointers."):argname("TYPE"):count(1)
    parser:option("--after", "Write only what differs from this spec."):argname("SPEC_DIR")
    parser:option("-I", "Look for headers here too."):argname("DIR"):count("*")
    parser:option("-D", "Define a macro."):argname("NAME[=VALUE]"):count("*")
    parser:option("-o --output", "Write new files here, and print no draft."):argname("DIR")
  end,

  run = function(arguments)
    local mode = lfs.attributes(arguments.header, "mode")
    if mode and mode ~= "file" then
      return common.fail(common.USAGE, "%s is a %s, not a header", arguments.header, mode)
    end
    local base = arguments.after and common.read(arguments.after)
    if arguments.after and not base then
      return common.FAULT
    end
    local flags = {}
    for _, letter in ipairs { "I", "D" } do
      for _, value in ipairs(arguments[letter]) do
        lists.extend(flags, { "-" .. letter, value })
      end
    end
    -- Loaded here, as every build starts tenon-gen and none imports.
    local draft, problem = require("tenon.import") {
      header = arguments.header,
      table = arguments.table,
      flags = flags,
      base = base,
      name = ("/" .. (arguments.output or "")):match("/(%a[%w_]*)/*$"),
    }
    if not draft then
      return common.fail(common.FAULT, "%s", problem)
    elseif not arguments.output then
      return common.print(as_one_file(draft))
    end
    local texts =
      { ["family.lua"] = draft.family, [("v%d.lua"):format(draft.number)] = draft.version }
    return common.create(arguments.output, texts)
  end,
}
