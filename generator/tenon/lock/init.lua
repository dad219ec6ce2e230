-- Holds a spec to its abi.lock.
local compare = require("tenon.lock.compare")
local facts = require("tenon.lock.facts")
local files = require("tenon.files")
local format = require("tenon.lock.format")
local lfs = require("lfs")
local lists = require("tenon.lists")

local lock = {}

---@class Verdict
---@field frozen integer[] the versions that the lock has
---@field unfrozen integer[]
---@field breaks Break[]

---@param family Family
---@return string
function lock.path(family)
  return family.folder .. "/abi.lock"
end

---The lock for the family as it now stands.
---@param family Family
---@return string
function lock.text(family)
  return format.write(facts(family))
end

---@param family Family
---@param diagnostics Diagnostics
---@return Section[]? sections nil if there is no lock, or none that can be read
local function read(family, diagnostics)
  local path = lock.path(family)
  if not lfs.symlinkattributes(path, "mode") then
    return nil
  end
  table.insert(family.inputs, path)
  local text, problem = files.read_text(path)
  if not text then
    return diagnostics:error({ file = path, line = 1 }, "cannot read the lock: %s", problem)
  end
  return format.read(text, path, diagnostics)
end

---Reports each change to what is frozen as an error. The lock joins the family's inputs.
---@param family Family
---@param diagnostics Diagnostics
---@return Verdict
function lock.check(family, diagnostics)
  local locked = read(family, diagnostics)
  local verdict = { frozen = {}, unfrozen = {} }
  verdict.breaks = locked and compare(locked, facts(family)) or {}
  for _, found in ipairs(verdict.breaks) do
    diagnostics:error(found.at, "%s", found.message)
  end
  local sections = lists.by_name(locked or {})
  for _, version in ipairs(family.versions) do
    local list = sections["v" .. version.number] and verdict.frozen or verdict.unfrozen
    table.insert(list, version.number)
  end
  return verdict
end

return lock
