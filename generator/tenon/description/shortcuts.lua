-- Works out, once for each site, what the layer would otherwise search its parameters for at every
-- call. runtime/layer/description.h says what each result is for.
local lists = require("tenon.lists")

local MOST_SHORT_CAPTURES = 8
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

---@class ShortRecord
---@field captures { param: integer, size: integer, is_output: boolean }[] the inputs come first
---@field input_count integer
---@field length_in? integer
---@field is_per_message? boolean

---@class Bait
---@field param integer
---@field size integer
---@field is_pointer boolean
---@field offset integer
---@field struct_size integer

---@class Shortcuts
---@field sets table<string, integer[]> parameters, counted from 0
---@field can_retry boolean
---@field is_plain boolean
---@field done_size? integer
---@field short? ShortRecord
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

---@param site DescribedSite
---@param sets table<string, integer[]>
---@return ShortRecord? record nil if the site captures more than single integers and pointers
local function short_record(site, sets)
  local short = { captures = {}, input_count = #sets.read }
  for _, set in ipairs { sets.read, sets.written } do
    for _, index in ipairs(set) do
      local param = site.params[index + 1]
      local roles, size = lists.set(param.roles), param.target.size
      local is_word = (size == 4 or size == 8) and param.target.form ~= "STRUCT"
      short.length_in = short.length_in or param.length_in
      local has_other_length = param.length
        or param.length_in and param.length_in ~= short.length_in
      if not is_word or has_other_length or roles.GUESSED then
        return nil
      end
      short.is_per_message = short.is_per_message or sets.polled[1] and roles.BYTES
      table.insert(short.captures, { param = index, size = size, is_output = set == sets.written })
    end
  end
  return #short.captures <= MOST_SHORT_CAPTURES and short or nil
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

---@param site DescribedSite
---@return Shortcuts
return function(site)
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
  local can_retry = not traits.POLL and (sets.retry[1] or traits.HAS_BUSY) and true or false
  local done = sets.done[1] and site.params[sets.done[1] + 1].target
  return {
    sets = sets,
    can_retry = can_retry,
    is_plain = not (traits.POLL or can_retry or sets.created[1] or sets.closed[1] or sets.joins[1]),
    done_size = done and done.size,
    short = short_record(site, sets),
    baits = baits,
  }
end
