-- Works out, once for each site, what the layer would otherwise search its parameters for at every
-- call. runtime/layer/description.h says what each result is for.
local lists = require("tenon.lists")

local MOST_BAITS = 8

-- The set of that name holds the parameters that have one of these roles.
local SETS = {
  read = { "READ" },
  written = { "WRITTEN" },
  used = { "USES" },
  created = { "CREATES" },
  closed = { "CLOSES" },
  polled = { "POLLED" },
  done = { "DONE" },
  retry = { "RETRY" },
  messages = { "SENDS", "RECEIVES" },
  offers = { "OFFERS" },
  joins = { "JOINS" },
}

---@class Bait
---@field param integer
---@field size integer
---@field is_pointer boolean
---@field offset integer
---@field struct_size integer

---@class Shortcuts
---@field sets table<string, integer[]> parameters, counted from 0
---@field can_retry boolean
---@field is_inlined boolean its wrapper has its own copy of the path through the layer
---@field baits Bait[]

---@param site DescribedSite
---@param test fun(roles: table<string, boolean>, param: DescribedParam): any
---@return integer[]
local function where(site, test)
  local found = {}
  for i, param in ipairs(site.params) do
    found[#found + 1] = test(lists.set(param.roles), param) and i - 1 or nil
  end
  return found
end

---What a call is about: what it polls or closes, or else the first handle that it uses.
---@param site DescribedSite
---@return integer?
local function subject_of(site)
  return where(site, function(roles)
    return roles.CLOSES or roles.POLLED
  end)[1] or where(site, function(roles)
    return roles.USES and not roles.READ
  end)[1]
end

---A bait is a scalar too wide to hold the poison by chance. In a struct it is only the first, since
---plugins may count on the host to have cleared the rest.
---@param index integer
---@param target DescribedType
---@return Bait?
local function bait_in(index, target)
  local scalar, offset = target, 0
  while scalar.form == "STRUCT" and scalar.items[1] do
    offset, scalar = offset + scalar.items[1].value, scalar.items[1].type --[[@as DescribedType]]
  end
  local is_wide = scalar.size == 4 or scalar.size == 8 or scalar.form == "BOOL"
  if scalar.form == "STRUCT" or not is_wide then
    return nil
  end
  return {
    param = index,
    size = scalar.size,
    is_pointer = target.form == "POINTER",
    offset = offset,
    struct_size = target.form == "STRUCT" and target.size or 0,
  }
end

---@param site DescribedSite
---@return Bait[]
local function baits_of(site)
  local checked = where(site, function(roles)
    return roles.CHECKED
  end)
  local baits = lists.map(checked, function(index)
    return bait_in(index, site.params[index + 1].target)
  end)
  return table.move(baits, 1, math.min(#baits, MOST_BAITS), 1, {})
end

---The data path: polls, calls that post a request, and those that only use handles. To inline
---more would slow the compiler for nothing.
---@param site DescribedSite
---@param sets table<string, integer[]>
---@return boolean
local function is_on_data_path(site, sets)
  local is_slow = where(site, function(roles)
    return roles.GUESSED or roles.CREATES or roles.CLOSES
  end)[1]
  return lists.set(site.traits).POLL
    or sets.requests[1] ~= nil
    or sets.used[1] ~= nil and not is_slow
end

---@param site DescribedSite
---@param kinds ObjectKind[]
---@return Shortcuts
return function(site, kinds)
  local sets, traits, baits = {}, lists.set(site.traits), baits_of(site)
  for name, wanted in pairs(SETS) do
    sets[name] = where(site, function(roles)
      return roles[wanted[1]] or roles[wanted[#wanted]]
    end)
  end
  sets.subject = { subject_of(site) }
  sets.aliases = where(site, function(roles, param)
    local can_be_read = not roles.USES and (roles.READ or not roles.WRITTEN)
    return baits[1] and param.type.form == "POINTER" and param.name ~= "return" and can_be_read
  end)
  sets.requests = where(site, function(roles, param)
    return roles.CREATES and kinds[math.floor(math.log(param.kinds, 2)) + 1].is_request
  end)
  sets.sizes = where(site, function(roles)
    return sets.polled[1] and roles.BYTES and roles.WRITTEN
  end)
  local can_retry = not traits.POLL and (sets.retry[1] or traits.HAS_BUSY) and true or false
  return {
    sets = sets,
    can_retry = can_retry,
    is_inlined = is_on_data_path(site, sets),
    baits = baits,
  }
end
