-- Finds what a spec has changed of the facts that its lock records.
local format = require("tenon.lock.format")
local lists = require("tenon.lists")
local signatures = require("tenon.lock.signatures")

---@class Break
---@field at Position in the spec, or in the lock for something that the spec no longer has
---@field section string
---@field member? string
---@field what string
---@field old? string
---@field new? string
---@field message string

local NONE = "(none)"

---@class Comparison
---@field breaks Break[]
---@field said table<string, boolean>
local Comparison = {}
Comparison.__index = Comparison

---Later versions inherit an edit, so it is reported for the first that has it.
---@param at Position
---@param section Section
---@param member? string
---@param change { what: string, old?: string, new?: string }
---@param phrase string
function Comparison:report(at, section, member, change, phrase)
  local key = table.concat({ at.file, at.line or 0, member or section.name, change.what }, "\n")
  if not self.said[key] then
    self.said[key] = true
    local message = ("%s is frozen: %s"):format(section.name, phrase):gsub("^(%a+s) is", "%1 are")
    local found = { at = at, section = section.name, member = member, message = message }
    table.insert(self.breaks, lists.copy(change, found))
  end
end

---@param fact Fact
---@return string
local function plain(fact)
  return (fact.name:gsub("^%.", ""))
end

---@param section Section
---@param old Fact
---@param new Fact
function Comparison:values(section, old, new)
  local name, before, after = plain(new), old.value, new.value
  local is_member = name ~= new.name
  if is_member then
    local from, to
    from, before = format.split_member(before)
    to, after = format.split_member(after)
    ---@cast from string
    ---@cast to string
    if from ~= to then
      from, to = from:gsub("^at", "offset"), to:gsub("^at", "offset")
      local phrase = ("%s moves from %s to %s"):format(name, from, to)
      self:report(new.at, section, name, { what = "place", old = from, new = to }, phrase)
    end
  end
  if is_member or section.name == "typedefs" then
    for _, change in ipairs(signatures(before, after)) do
      local phrase = ("%s: %s changes from '%s' to '%s'"):format(
        name,
        change.what,
        change.old,
        change.new
      )
      self:report(new.at, section, name, change, phrase)
    end
  elseif before ~= after then
    local phrase = ("%s changes from %s to %s"):format(name, before, after)
    self:report(new.at, section, name, { what = "value", old = before, new = after }, phrase)
  end
end

---Those of `items` that `others` lacks, each under what it holds. The first of equals wins.
---@param items (Fact|Section)[]
---@param others table<string, Fact|Section>
---@param contents fun(item: any): string
---@return table<string, Fact|Section>
local function newcomers(items, others, contents)
  local found = {}
  for _, item in ipairs(items) do
    if not others[item.name] then
      found[contents(item)] = found[contents(item)] or item
    end
  end
  return found
end

---@param fact Fact
---@return string
local function value_of(fact)
  return fact.value
end

---@param old Section
---@param new Section
function Comparison:section(old, new)
  local before, after = lists.by_name(old.facts), lists.by_name(new.facts)
  local renames, renamed = newcomers(new.facts, before, value_of), {}
  for _, fact in ipairs(old.facts) do
    local name = plain(fact)
    local successor = renames[fact.value] --[[@as Fact?]]
    if after[fact.name] then
      self:values(old, fact, after[fact.name])
    elseif successor then
      renamed[successor], renames[fact.value] = true, nil
      local change = { what = "name", old = name, new = plain(successor) }
      self:report(successor.at, old, name, change, ("%s is renamed %s"):format(name, change.new))
    else
      local change = { what = "removed", old = fact.value, new = NONE }
      local phrase = ("%s is removed; it was %s"):format(name, fact.value)
      self:report(old.name:find("^%a+s$") and fact.at or new.at, old, name, change, phrase)
    end
  end
  for _, fact in ipairs(new.facts) do
    if fact.name:find("^%.") and not before[fact.name] and not renamed[fact] then
      local phrase = ("%s is added %s"):format(plain(fact), fact.value)
      local change = { what = "added", old = NONE, new = fact.value }
      self:report(fact.at, old, plain(fact), change, phrase)
    end
  end
end

---@param section Section
---@return string
local function contents(section)
  local lines = lists.map(section.facts, function(fact)
    return fact.name ~= "tag" and fact.name .. fact.value or nil
  end)
  return (section.name:match("^v%d+") or "") .. "\n" .. table.concat(lines, "\n")
end

---@param locked Section[]
---@param present Section[]
---@return Break[]
return function(locked, present)
  local comparison = setmetatable({ breaks = {}, said = {} }, Comparison)
  local by_name = lists.by_name(present)
  local renames = newcomers(present, lists.by_name(locked), contents)
  for _, old in ipairs(locked) do
    local version, successor = old.name:match("^(v%d+) "), renames[contents(old)]
    if by_name[old.name] or old.name:find("^%a+s$") then
      comparison:section(old, by_name[old.name] or { facts = {} })
    elseif successor then
      local name = successor.name:gsub("^v%d+ ", "")
      local change = { what = "name", old = old.name:gsub("^v%d+ ", ""), new = name }
      comparison:report(successor.at, old, nil, change, "it becomes " .. name)
    elseif not version or by_name[version] then
      local change = { what = "removed", old = old.name, new = NONE }
      comparison:report(old.at, old, nil, change, "it is removed from the spec")
    end
  end
  return comparison.breaks
end
