-- tenon-gen freeze: records a spec's versions in its lock. It only ever adds to what is there.
local common = require("tenon.commands.common")
local files = require("tenon.files")
local lock = require("tenon.lock")

-- What files.read_text takes, with room for CRLF line ends.
local LARGEST_LOCK = 3 << 20

---@type Command
return {
  name = "freeze",
  summary = "Record the present versions in abi.lock, as released.",
  example = "tenon-gen freeze spec/store",

  declare = function(parser)
    parser:argument("spec_dir", common.SPEC_DIR)
  end,

  run = function(arguments)
    local family, verdict = common.read(arguments.spec_dir)
    if not family then
      return common.FAULT
    end
    local path, text = lock.path(family), lock.text(family)
    if #text > LARGEST_LOCK then
      local message = "%s would be over the limit of %d MiB"
      return common.fail(common.FAULT, message, path, LARGEST_LOCK >> 20)
    elseif files.read_text(path) == text then
      return common.print(("%s: up to date\n"):format(path))
    end
    local written, problem = files.write_all { { path = path, text = text } }
    if not written then
      return common.fail(common.FAULT, "%s", problem)
    end
    local news = verdict.unfrozen[1] and common.versions(verdict.unfrozen) or "the new names"
    return common.print(("%s: froze %s\n"):format(path, news))
  end,
}
