-- What the commands share: reading a spec, naming versions, and reporting.
local files = require("tenon.files")
local lfs = require("lfs")
local lists = require("tenon.lists")
local lock = require("tenon.lock")
local tenon = require("tenon")

local common = {}

common.OK, common.FAULT, common.USAGE = 0, 1, 2

common.SPEC_DIR = "The folder with family.lua and v<N>.lua."

local ADVICE = [[
A released version cannot change: undo the edit, and make it in a new version's file.
If nothing was released since the last freeze, restore the abi.lock from before it.
]]

---Says why a command stops.
---@param status integer
---@param message string a format
---@param ... any
---@return integer status
function common.fail(status, message, ...)
  io.stderr:write("tenon-gen: ", message:format(...), "\n")
  return status
end

---Writes a command's answer, which a full disk must not cut short in silence.
---@param text string
---@return integer status
function common.print(text)
  local written, problem = io.stdout:write(text)
  if written then
    written, problem = io.stdout:flush()
  end
  return written and common.OK or common.fail(common.FAULT, "cannot write the output: %s", problem)
end

---Writes files for a person to edit, and names them. If one exists, none is written.
---@param folder string
---@param texts table<string, string> by file name
---@return integer status
function common.create(folder, texts)
  if folder == "" then
    return common.fail(common.USAGE, "the folder's name is empty")
  end
  local outputs = lists.map(lists.keys(texts), function(name)
    return { path = folder:gsub("/+$", "") .. "/" .. name, text = texts[name] }
  end)
  for _, output in ipairs(outputs) do
    if lfs.symlinkattributes(output.path, "mode") then
      return common.fail(common.FAULT, "%s exists, so nothing was written", output.path)
    end
  end
  local written, problem = files.write_all(outputs)
  if not written then
    return common.fail(common.FAULT, "%s", problem)
  end
  return common.print(table.concat(lists.map(outputs, function(output)
    return ("wrote %s\n"):format(output.path)
  end)))
end

---Reads a spec and holds it to its lock.
---@param folder string
---@return Family? family present even if it breaks the lock
---@return Diagnostics diagnostics
---@return Verdict verdict
function common.examine(folder)
  local family, diagnostics = tenon.read(folder)
  local verdict = family and lock.check(family, diagnostics)
  return family, diagnostics, verdict or { frozen = {}, unfrozen = {}, breaks = {} }
end

---Like examine, but prints the errors.
---@param folder string
---@return Family? family nil if there were any
---@return Verdict verdict
function common.read(folder)
  local family, diagnostics, verdict = common.examine(folder)
  io.stderr:write(diagnostics:text(), verdict.breaks[1] and ADVICE or "")
  return not diagnostics:failed() and family or nil, verdict
end

---@param numbers integer[] in order
---@return string
function common.versions(numbers)
  if #numbers > 2 and numbers[#numbers] - numbers[1] == #numbers - 1 then
    return ("v%d to v%d"):format(numbers[1], numbers[#numbers])
  end
  return "v" .. table.concat(numbers, ", v")
end

---The version that an argument such as `3` or `v3` names. Says so if there is none.
---@param family Family
---@param argument string
---@return Version?
function common.version(family, argument)
  local number = tonumber(argument:match("^v?(%d+)$") or "")
  local version = number and family.versions[number - family.versions[1].number + 1]
  if not version then
    local known = common.versions(lists.map(family.versions, function(each)
      return each.number
    end))
    common.fail(common.USAGE, "%s has no version '%s': it has %s", family.name, argument, known)
  end
  return version
end

---JSON is UTF-8, and a path or a quoted piece of a spec need not be.
---@param value any
---@return any
local function as_unicode(value)
  if type(value) == "table" then
    local copy = {}
    for key, item in pairs(value) do
      copy[key] = as_unicode(item)
    end
    return copy
  end
  local valid = type(value) ~= "string" or utf8.len(value)
  return valid and value or value and (value:gsub("[\x80-\xff]", "\u{FFFD}"))
end

---@param report table
---@param keys string[] every key in it, in the order to print them
---@return integer status
function common.print_json(report, keys)
  -- Loaded here, so that a build needs no JSON library.
  local json = require("dkjson")
  return common.print(json.encode(as_unicode(report), { indent = true, keyorder = keys }) .. "\n")
end

return common
