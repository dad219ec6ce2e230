-- Finds the values for which a call succeeds without reaching the plugin.
local lists = require("tenon.lists")
local meanings_planner = require("tenon.plan.meanings")

local skips = {}

---Has the call skipped for a value that only one version has, if the spec asks for that.
---@param planner CallPlanner
---@param source Parameter
---@param param Parameter
---@return boolean is_tested
function skips.test_parameter(planner, source, param)
  local enum = meanings_planner.tested_enum(source.type, param.type)
  if not (enum and enum.missing == "succeed") then
    return false
  end
  local family, step = planner.values.expressions.family, planner.step
  local helper = meanings_planner.test(family, enum, step.host.number, step.plugin.number)
  table.insert(planner.call.skips, { place = planner.call.names[source], helper = helper })
  return true
end

---Adds what the converters of the arguments leave to the call to test.
---@param planner CallPlanner
function skips.gather(planner)
  local call, seen = planner.call, {}
  for _, skip in ipairs(call.skips) do
    seen[skip.place] = true
  end
  for _, argument in ipairs(call.arguments) do
    local conversion = argument.inward or argument.outward
    for _, skip in ipairs(conversion and conversion.converter and conversion.converter.skips or {}) do
      local pointer = skip.is_field and argument.kind == "pointer" and argument.name or nil
      local holder = pointer and pointer .. "->" or skip.is_field and argument.name .. "." or ""
      local place = holder .. skip.subject.name
      call.skips[#call.skips + 1] = not seen[place]
          and lists.copy(skip, { place = place, pointer = pointer })
        or nil
      seen[place] = true
    end
  end
end

return skips
