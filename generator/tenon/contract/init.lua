-- A family's contract.lua: what its slots do with handles and requests. It holds for all versions,
-- so it goes by names. docs/contracts.md has the words.
local Resolver = require("tenon.contract.resolver")
local calls = require("tenon.contract.calls")
local collectives = require("tenon.contract.collectives")
local constants = require("tenon.contract.constants")
local kinds = require("tenon.contract.kinds")
local lists = require("tenon.lists")
local show = require("tenon.contract.show")

local contract = {}

---@type table<string, Word>
contract.words = {}
for _, part in ipairs { calls, collectives, constants, kinds, show } do
  contract.words = lists.copy(contract.words, part.words)
end

---A parameter or a result, with what the contract says of it.
---@class TracedArgument: Parameter
---@field roles table<string, boolean?> by the runtime's names, less TENON_
---@field kinds ObjectKind[]
---@field optional? boolean
---@field ignored? boolean
---@field shown? boolean a trace may hold what it points to
---@field name_size? integer of the connection's name that it points to
---@field callbacks? CallbackTable

---A slot at one version, or a callback.
---@class TracedCall
---@field name string
---@field names string[] its own, and those that it has in other versions
---@field type CType the function
---@field arguments TracedArgument[] the last is the result, named "return"
---@field by_name table<string, TracedArgument> also by their names in other versions
---@field has_result boolean it returns the family's result
---@field events Event[]
---@field is_poll? boolean
---@field is_callback? boolean
---@field busy? string

---@class CallbackTable
---@field struct Struct
---@field calls TracedCall[]

---@class Contract
---@field kinds ObjectKind[]
---@field results Constant[] names for the values of a result that is no enum
---@field calls table<Member, TracedCall> for each slot that can be wrapped
---@field callbacks CallbackTable[]
---@field facts { name: string, values: table<Version, integer> }[]
---@field shown table<string, boolean> the names that `show` lists, for the fields among them

---Runs once the family's versions are resolved. The result becomes `family.contract`.
---@param family Family
---@param declarations Declaration[]
---@param diagnostics Diagnostics
---@return Contract
function contract.resolve(family, declarations, diagnostics)
  local resolved = { kinds = {}, results = {}, calls = {}, callbacks = {}, shown = {}, facts = {} }
  local resolver = Resolver.new(family, diagnostics, resolved)

  local steps = { call = {}, kind = {}, results = {}, show = {}, fact = {}, event = {} }
  local step_of = { poll = "call", handle = "kind", request = "kind" }
  local seen = {}
  for _, declaration in ipairs(declarations) do
    local step = collectives.words[declaration.word] and "event"
      or step_of[declaration.word]
      or declaration.word
    local key = ("%s %s %s"):format(step, declaration.text, declaration.attributes.within)
    if seen[key] then
      diagnostics:error(declaration.at, "duplicate %s '%s'", declaration.word, declaration.text)
    else
      table.insert(steps[step], declaration)
    end
    seen[key] = true
  end
  for _, pass in ipairs {
    { steps.results, constants.name_results },
    { steps.call, calls.find_callbacks },
    { steps.call, calls.declare },
    { steps.kind, kinds.declare },
    { steps.event, collectives.declare },
    { steps.show, show.declare },
    { steps.fact, constants.declare_fact },
  } do
    for _, declaration in ipairs(pass[1]) do
      pass[2](resolver, declaration)
    end
  end
  if #steps.kind > 0 then
    kinds.finish(resolver, steps.kind[#steps.kind].at)
  end
  return resolved
end

return contract
