-- Writes one step: its slots' functions, and the function that fills in the host's table.
local adapters = require("tenon.plan.adapters")
local converters = require("tenon.emit.converters")
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")
local write_function = require("tenon.emit.calls")

local steps = {}

steps.LADDER = "&tenon_ladders[TENON_INDEX]"

---@param step Step
---@return string
function steps.name(step)
  return ("v%d_on_v%d"):format(step.host.number, step.plugin.number)
end

---Writes what a slot needs, and gives the expression for its pointer.
---@param out Writer
---@param family Family
---@param step Step
---@param bridge Bridge
---@return string
local function write_bridge(out, family, step, bridge)
  if bridge.kind == "null" then
    return "NULL"
  elseif bridge.kind == "direct" then
    return "from->" .. bridge.counterpart.name
  end
  local name = adapters.step_function(step, bridge.slot)
  local otherwise = bridge.otherwise and write_bridge(out, family, step, bridge.otherwise)
  out:blank()
  if bridge.generated and not (otherwise and bridge.otherwise.kind == "call") then
    write_function(out, step, bridge.generated, name)
  end
  if bridge.adapter then
    name = name .. "_adapted"
  else
    write_function(out, step, bridge, name)
  end
  out:thunks(bridge.slot, name, bridge.adapter or name, steps.LADDER)
  local needs = lists.map(lists.extend({ bridge.when }, bridge.needs), function(slot)
    return "from->" .. slot
  end)
  local thunk = ("tenon_thunks_%s[base->index]"):format(name)
  return needs[1]
      and ("%s ? %s : %s"):format(table.concat(needs, " && "), thunk, otherwise or "NULL")
    or thunk
end

---@param out Writer
---@param family Family
---@param step Step
local function write_data(out, family, step)
  local lookup = family.lookup
  local body = { out = out, fresh = text.namer { "base", "table", "to", "from" } }
  function body.refuse(_, reason)
    return { ("return %s;"):format(reason) }
  end
  for _, copy in ipairs(step.data.fields) do
    local name = copy.to and copy.to.name or ""
    if name == lookup.size_member then
      out:line("to->%s = sizeof *to;", name)
    elseif name == lookup.version_member then
      out:line("to->%s = %d;", name, step.host.number)
    else
      converters.field(body, copy, "to", "from")
    end
  end
end

---@param out Writer
---@param family Family
---@param step Step
function steps.write(out, family, step)
  local host, plugin = step.host, step.plugin
  out:blank()
  out:comment(
    ("%s: a v%d host on a v%d plugin."):format(
      step.direction == "up" and "Up" or "Down",
      host.number,
      plugin.number
    )
  )
  local pointers = lists.map(step.bridges, function(bridge)
    return write_bridge(out, family, step, bridge)
  end)
  out:blank()
  out:line("static const char *%s(tenon_ladder_t *base, void *table)", steps.name(step))
  out:open("{")
  out:line("%s *to = table;", types.struct_name(host.table))
  out:line(
    "const %s *from = &((ladder_t *)base)->v%d;",
    types.struct_name(plugin.table),
    plugin.number
  )
  if not table.concat(pointers):find("from->", 1, true) then
    out:line("(void)from;")
  end
  write_data(out, family, step)
  for i, bridge in ipairs(step.bridges) do
    out:list(("to->%s = "):format(bridge.slot.name), { pointers[i] }, ";")
  end
  out:line("return NULL;")
  out:close()
end

return steps
