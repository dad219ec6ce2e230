-- tenon-gen diff: what changed between two versions, and what each direction loses.
local common = require("tenon.commands.common")
local lists = require("tenon.lists")
local span = require("tenon.span")
local tenon = require("tenon")

local KEYS = { "family", "older", "newer", "changes", "up", "down", "step", "text", "errors" }
lists.extend(KEYS, { "file", "line", "message" })

---@param heading string
---@param lines string[]
---@return string
local function paragraph(heading, lines)
  local body = lists.map(lines, function(line)
    return (line:gsub("[%s%c]+", " "))
  end)
  return ("%s\n  %s\n"):format(heading, body[1] and table.concat(body, "\n  ") or "nothing")
end

---@param report table
---@return string
local function as_text(report)
  local older, newer = report.older, report.newer
  local function losses(direction, plugin, host)
    local heading = ("Lost with a v%d plugin under a v%d host (%s):"):format(
      plugin,
      host,
      direction
    )
    local lines = lists.map(report[direction], function(loss)
      return newer - older > 1 and ("%s [v%d]"):format(loss.text, loss.step) or loss.text
    end)
    return paragraph(heading, lines)
  end
  return table.concat({
    paragraph(
      ("Changed in %s from v%d to v%d:"):format(report.family, older, newer),
      report.changes
    ),
    losses("up", older, newer),
    losses("down", newer, older),
  }, "\n")
end

---@type Command
return {
  name = "diff",
  summary = "Show what changed between two versions, and what each direction loses.",
  example = "tenon-gen diff spec/store 1 3",

  declare = function(parser)
    parser:argument("spec_dir", common.SPEC_DIR)
    parser:argument("a", "A version, as 1 or v1.")
    parser:argument("b", "Another. Their order does not matter.")
    parser:flag("--json", "Report as JSON.")
  end,

  run = function(arguments)
    local family, diagnostics = tenon.read(arguments.spec_dir)
    if not family then
      io.stderr:write(diagnostics:text())
      if arguments.json then
        common.print_json({ errors = diagnostics.errors }, KEYS)
      end
      return common.FAULT
    end
    local a = common.version(family, arguments.a)
    local b = a and common.version(family, arguments.b)
    if not (a and b) then
      return common.USAGE
    end
    local older, newer = a.number < b.number and a or b, a.number < b.number and b or a
    local report = {
      family = family.name,
      older = older.number,
      newer = newer.number,
      changes = span.changes(family, older, newer),
      up = span.losses(family, newer, older),
      down = span.losses(family, older, newer),
    }
    return arguments.json and common.print_json(report, KEYS) or common.print(as_text(report))
  end,
}
