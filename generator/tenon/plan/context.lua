-- Decides which slots of a step have to do more than convert, because a context appears.
local results = require("tenon.plan.results")

local context = {}

---@alias ContextRole
---| "open" # up: gives the host a context, and starts the plugin if that is due
---| "close" # up: takes the host's context back
---| "share" # down: opens the plugin's context, unless it is open
---| "unshare" # down: closes the plugin's contexts with their last user
---| "choose" # down: opens a context for the held value, unless there is one

---@param step Step
---@param newer? Member the slot, as the newer version has it
---@return ContextRole?
function context.role(step, newer)
  local found = step.newer.context
  if not found then
    return nil
  elseif step.direction == "down" then
    local loses = found.held and found.held.losers[newer]
    return newer == found.opener and "share"
      or newer == found.closer and "unshare"
      or loses and "choose"
      or nil
  elseif found.closer.previous and not found.held then
    return nil -- the plugin starts and stops as often as the host asks, and has no state to tell apart
  end
  return newer == found.opener and "open" or newer == found.closer and "close" or nil
end

---@param family Family
---@param version Version
---@param expressions Expressions
function context.check(family, version, expressions)
  local found = version.context --[[@as Context]]
  for _, slot in ipairs(version.members) do
    local is_involved = slot == found.opener
      or slot == found.closer
      or found.held and found.held.losers[slot]
    local is_usual = is_involved
      and results.is_usual(family, slot)
      and results.is_usual(family, slot.previous or slot)
    if is_involved and not (is_usual and family.result.out_of_range) then
      local message =
        "for a context, %s has to return the family's result, and that needs out_of_range"
      family.scope.diagnostics:error(found.at, message, slot.name)
    end
  end
  if found.held then
    local site = { version = version.number, at = found.at }
    found.held.unset = expressions:check(found.held.unset, {}, site, "holds", found.held.type).text
  end
end

return context
