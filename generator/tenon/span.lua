-- What changes, and what is lost, between two versions that need not be neighbours.
local describe = require("tenon.describe")
local lists = require("tenon.lists")

local span = {}

---The same member or parameter, some versions earlier.
---@param item any
---@param steps integer
---@return any
local function ancestor(item, steps)
  for _ = 1, steps do
    item = item and item.previous
  end
  return item
end

---@param member Member
---@param steps integer
---@return boolean
local function was_placed(member, steps)
  return steps > 0 and (member.change.after ~= nil or was_placed(member.previous, steps - 1))
end

---Each member's place among those that both structs have.
---@param struct Struct
---@param other Struct
---@return table<Member, integer> by origin
local function ranks(struct, other)
  local shared, rank, count = {}, {}, 0
  for _, member in ipairs(other.members) do
    shared[member.origin] = true
  end
  for _, member in ipairs(struct.members) do
    count = count + (shared[member.origin] and 1 or 0)
    rank[member.origin] = shared[member.origin] and count
  end
  return rank
end

---The newer struct as it would be if it came straight after the older.
---@param older Struct
---@param newer Struct
---@return Struct
local function adjoin(older, newer)
  local steps, before, after =
    newer.version - older.version, ranks(older, newer), ranks(newer, older)
  local members = lists.map(newer.members, function(member)
    local joined, origin = lists.copy(member), member.origin
    local moved = before[origin] ~= after[origin] and was_placed(member, steps)
    joined.previous, joined.change = ancestor(member, steps), { after = moved or nil }
    joined.params = lists.map(member.params or {}, function(param)
      local copy = lists.copy(param)
      copy.previous = ancestor(param, steps)
      return copy
    end)
    return joined
  end)
  local removed = lists.map(older.members, function(member)
    return not before[member.origin] and { member = member } or nil
  end)
  return lists.copy(newer, { previous = older, members = members, removed = removed })
end

---The net change: what came and went in between is left out.
---@param family Family
---@param older Version
---@param newer Version
---@return string[]
function span.changes(family, older, newer)
  local view = lists.copy(family, { scope = lists.copy(family.scope) })
  view.scope.lineages = lists.map(family.scope.lineages, function(lineage)
    local before, after = lineage.at_version[older.number], lineage.at_version[newer.number]
    local struct = after and (before and adjoin(before, after) or lists.copy(after))
    if struct and not before then
      struct.previous = nil
    end
    local joined = lists.copy(lineage, { at_version = { [newer.number] = struct } })
    view.table = lineage == family.table and joined or view.table
    return joined
  end)
  local phrases, between = describe.changes(view, newer, older), {}
  for _, version in ipairs(family.versions) do
    between[version.at.file] = version.number > older.number and version.number <= newer.number
  end
  for _, name in ipairs(lists.keys(family.scope.values)) do
    local constant = family.scope.values[name]
    local value = between[constant.at.file] and (constant.value or constant.expression)
    phrases[#phrases + 1] = value and ("%s = %s is new"):format(name, value) or nil
  end
  return phrases
end

---@class Loss
---@field step integer the version whose file describes the step
---@field text string

---What is lost on the way from a host's call to a plugin. A slot of a version in between counts
---only if the host's calls can reach it.
---@param family Family
---@param host Version
---@param plugin Version
---@return Loss[]
function span.losses(family, host, plugin)
  local steps, direction = {}, host.number > plugin.number and "up" or "down"
  for _, step in ipairs(family.steps) do
    steps[step.host] = step.direction == direction and step or steps[step.host]
  end
  local losses, said, reached = {}, {}, host.table.by_name
  while host ~= plugin do
    local step, onward = steps[host], {}
    local bridges = lists.map(step.bridges, function(bridge)
      return reached[bridge.slot.name] and bridge or nil
    end)
    for _, bridge in ipairs(bridges) do
      onward = lists.copy(onward, lists.set(lists.extend({ bridge.when }, bridge.needs)))
      onward[bridge.counterpart and bridge.counterpart.name or ""] = true
    end
    -- Only the real plugin has slots that can go unused.
    local callee = step.plugin == plugin and plugin or lists.copy(step.plugin, { members = {} })
    for _, text in ipairs(describe.losses(lists.copy(step, { bridges = bridges, plugin = callee }))) do
      losses[#losses + 1] = not said[text] and { step = step.newer.number, text = text } or nil
      said[text] = true
    end
    host, reached = step.plugin, onward
  end
  return losses
end

return span
