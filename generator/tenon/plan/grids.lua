-- Plans a pointer whose `shape` says that it leads to rows and columns, whatever its type says.
local Tokens = require("tenon.c.tokens")
local types = require("tenon.c.types")

local grids = {}

---A copy with more rows than the host has.
---@class Padding
---@field element CType
---@field rows string the host's
---@field columns string
---@field least string the rows of the copy
---@field fill string what the added rows hold

---@param planner CallPlanner
---@param param Parameter
---@param owner Member
---@return string[]? dimensions in the step's names
local function dimensions(planner, param, owner)
  local names = {}
  for _, other in ipairs(owner.params) do
    names[other.name] = planner.call.names[other]
  end
  local shape = param.shape
  return shape and { Tokens.rename(shape.rows, names), Tokens.rename(shape.columns, names) }
end

---The pointer passes as it is, unless the plugin expects more rows than the host may have.
---@param planner CallPlanner
---@param argument Argument
function grids.plan(planner, argument)
  local source, param, name = assert(argument.source), argument.param, argument.name
  local ours, theirs =
    dimensions(planner, source, planner.call.host), dimensions(planner, param, planner.call.plugin)
  local shape, change = assert(source.shape or param.shape), planner.newer.change
  local is_alike = not (ours and theirs)
    or table.concat(ours, "][") == table.concat(theirs, "][")
      and types.identity(source.shape.element) == types.identity(param.shape.element)
  if not is_alike then
    planner:error("%s changes the shape of '%s', which needs adapters", planner.newer.name, name)
  end
  local kind = types.identity(source.type) == types.identity(param.type) and "same" or "cast"
  argument.kind, argument.inward =
    "value", { kind = kind, from = source.type, to = param.type, refusals = {} }
  local least = planner.step.direction == "down" and (change.least_rows or {})[name]
  if least and param.hold == "kept" then
    planner:error(
      "'%s' of %s is kept, so a copy with more rows needs adapters",
      name,
      planner.newer.name
    )
  elseif least and theirs then
    argument.kind, argument.inward = "padded", nil
    argument.padding = {
      element = shape.element,
      rows = planner:expression(theirs[1], "shape"),
      columns = planner:expression(theirs[2], "shape"),
      least = planner:expression(least, "least_rows"),
      fill = planner:expression((change.fill or {})[name] or "0", "fill", nil, shape.element),
    }
  end
end

return grids
