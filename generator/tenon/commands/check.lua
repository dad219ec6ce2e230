-- tenon-gen check: validates a spec, and compares it with its lock.
local common = require("tenon.commands.common")
local lists = require("tenon.lists")

-- stylua: ignore
local KEYS = {
  "family", "ok", "frozen", "unfrozen", "errors", "breaks",
  "file", "line", "section", "member", "what", "old", "new", "message",
}

---@param folder string
---@return integer status
local function check_as_json(folder)
  local family, diagnostics, verdict = common.examine(folder)
  local status = common.print_json({
    family = family and family.name,
    ok = not diagnostics:failed(),
    frozen = verdict.frozen,
    unfrozen = verdict.unfrozen,
    errors = diagnostics.errors,
    breaks = lists.map(verdict.breaks, function(found)
      local entry = lists.copy(found, found.at)
      entry.at = nil
      return entry
    end),
  }, KEYS)
  return diagnostics:failed() and common.FAULT or status
end

---@type Command
return {
  name = "check",
  summary = "Validate a spec, and compare it with its abi.lock.",
  example = "tenon-gen check spec/store",

  declare = function(parser)
    parser:argument("spec_dir", common.SPEC_DIR)
    parser:flag("--json", "Report as JSON, on the standard output.")
  end,

  run = function(arguments)
    if arguments.json then
      return check_as_json(arguments.spec_dir)
    end
    local family, verdict = common.read(arguments.spec_dir)
    if not family then
      return common.FAULT
    end
    local states = { "ok" }
    states[#states + 1] = verdict.frozen[1] and common.versions(verdict.frozen) .. " frozen"
    states[#states + 1] = verdict.unfrozen[1] and common.versions(verdict.unfrozen) .. " not frozen"
    return common.print(("%s: %s\n"):format(family.name, table.concat(states, "; ")))
  end,
}
