-- A slot's parameters, how they match the earlier version's, and the words that name them.
local Tokens = require("tenon.c.tokens")
local lists = require("tenon.lists")
local parser = require("tenon.c.parser")
local types = require("tenon.c.types")

local slots = {}

local MOST_PARAMETERS = 64

---The old parameters that no new one continues.
---@param slot Member
---@return Parameter[]
function slots.dropped(slot)
  local kept = {}
  for _, param in ipairs(slot.params) do
    kept[param.previous or param] = true
  end
  return lists.map(slot.previous and slot.previous.params or {}, function(param)
    return not kept[param] and param or nil
  end)
end

---@param slot Member
---@return Parameter[]
function slots.added(slot)
  return lists.map(slot.params, function(param)
    return not param.previous and param or nil
  end)
end

---@param slot Member
---@return Parameter[]
local function outputs(slot)
  return lists.map(slot.params, function(param)
    return param.flow == "out" and param or nil
  end)
end

---The parameters that an attribute names. Any other name is an error.
---@param diagnostics Diagnostics
---@param at Position
---@param word string
---@param value? table a list of names, or a map by name
---@param candidates Parameter[]
---@param what string
---@return Parameter[]
local function named(diagnostics, at, word, value, candidates, what)
  local known = lists.by_name(candidates)
  return lists.map(value and #value > 0 and value or lists.keys(value), function(name)
    if not known[name] then
      local hint = diagnostics:suggest(name, known)
      diagnostics:error(at, "%s names '%s', which is not %s%s", word, name, what, hint)
    end
    return known[name]
  end)
end

---@param diagnostics Diagnostics
---@param slot Member
---@param declared Declared
---@return CType?
local function function_type(diagnostics, slot, declared)
  local type = declared.type.kind == "pointer" and declared.type.to or declared.type
  if type.kind ~= "function" then
    local message = "cannot parse '%s' as a slot: it has no parameter list; data is a field"
    return diagnostics:error(slot.at, message, slot.name)
  elseif #type.params > MOST_PARAMETERS then
    local message = "%s is over the limit of %d parameters"
    return diagnostics:error(slot.at, message, slot.name, MOST_PARAMETERS)
  end
  local seen = {}
  for i, param in ipairs(type.params) do
    param.name = param.name or ("arg" .. i)
    if seen[param.name] or param.name:find("{") then
      local message = seen[param.name] and "duplicate parameter '%s' of %s"
      return diagnostics:error(
        slot.at,
        message or "'%s' of %s cannot hold {N}",
        param.name,
        slot.name
      )
    end
    seen[param.name] = true
  end
  return type
end

---Gives a restated slot its parameters, each with what was known of it before.
---@param diagnostics Diagnostics
---@param slot Member
local function match(diagnostics, slot)
  local earlier = slot.previous and slot.previous.params or {}
  local was = type(slot.change.was) == "table" and slot.change.was or {}
  local by_old_name, new_name = lists.by_name(earlier), {}
  local owner = "a parameter of " .. slot.name
  for _, param in
    ipairs(named(diagnostics, slot.at, "was", lists.keys(was), slot.template.params, owner))
  do
    local old =
      named(diagnostics, slot.at, "was", { was[param.name] }, earlier, "an earlier parameter")[1]
    if old and new_name[old.name] then
      diagnostics:error(slot.at, "duplicate '%s' in was", old.name)
    elseif old then
      new_name[old.name] = param.name
    end
  end
  slot.params = lists.map(slot.template.params, function(written)
    ---@type Parameter?
    local old = by_old_name[was[written.name] or written.name]
    old = old and (new_name[old.name] or old.name) == written.name and old or nil
    local param = { name = written.name, flow = "in", previous = old, length = written.type.bound }
    if old and (written.type.kind == "pointer" or written.type.kind == "named") then
      param.flow, param.hold, param.single =
        old.flow, old.hold, not param.length and old.single or nil
      param.length = param.length or old.length and Tokens.rename(old.length, new_name)
      param.values, param.mask, param.is_read_later = old.values, old.mask, old.is_read_later
      param.shape = old.shape
        and lists.copy(old.shape, {
          rows = Tokens.rename(old.shape.rows, new_name),
          columns = Tokens.rename(old.shape.columns, new_name),
        })
    end
    return param
  end)
end

---@param diagnostics Diagnostics
---@param slot Member
local function check_restated(diagnostics, slot)
  local change, of = slot.change, " of " .. slot.name
  local added, dropped = slots.added(slot), slots.dropped(slot)
  named(diagnostics, slot.at, "default", change.default, added, "a new parameter" .. of)
  named(diagnostics, slot.at, "dropped", change.dropped, dropped, "a dropped parameter" .. of)
  local either = lists.extend(added, dropped)
  named(diagnostics, slot.at, "strict", change.strict, either, "a new or dropped parameter" .. of)
  named(diagnostics, slot.at, "max", change.max, slot.params, "a parameter" .. of)
  named(diagnostics, slot.at, "clear", change.clear, slot.params, "a parameter" .. of)
  named(diagnostics, slot.at, "never_null", change.never_null, slot.params, "a parameter" .. of)
  local grids = lists.map(slot.params, function(param)
    return param.shape and param
  end)
  local padded =
    named(diagnostics, slot.at, "least_rows", change.least_rows, grids, "a parameter with a shape")
  named(diagnostics, slot.at, "fill", change.fill, padded, "in least_rows")
  if change.missing then
    diagnostics:error(
      slot.at,
      "missing is for a new slot, and the version before has %s",
      slot.name
    )
  end
end

---@param diagnostics Diagnostics
---@param slot Member
local function check_new(diagnostics, slot)
  local change = slot.change
  named(
    diagnostics,
    slot.at,
    "default",
    change.default,
    outputs(slot),
    "an output of " .. slot.name
  )
  for _, word in ipairs {
    "clear",
    "down",
    "dropped",
    "fill",
    "least_rows",
    "max",
    "never_null",
    "strict",
    "wait",
  } do
    if change[word] then
      diagnostics:error(slot.at, "%s is for a restated slot, and %s is new", word, slot.name)
    end
  end
  if change.returns and change.missing ~= "succeed" then
    diagnostics:error(slot.at, 'in a new slot, returns is for missing = "succeed"')
  end
  if (change.missing == nil) == (change.up == nil) then
    local message = 'the table gains %s: add missing = "null", "unsupported" or "succeed" for older'
      .. " plugins, or else an up adapter, or say what it was"
    diagnostics:error(slot.at, message, slot.name)
  end
end

---@param diagnostics Diagnostics
---@param removal Removal
function slots.check_removal(diagnostics, removal)
  local slot, change = removal.member, removal.change
  if (change.missing == nil) == (change.down == nil) then
    local message = '%s is removed: add missing = "null", "unsupported" or "succeed" for older'
      .. " hosts, or else a down adapter"
    diagnostics:error(removal.at, message, slot.name)
  elseif type(change.dropped) == "string" then
    diagnostics:error(removal.at, 'for a slot, dropped names its outputs: { name = "0" }')
    change.dropped = nil
  end
  local what = "an output of " .. slot.name
  named(diagnostics, removal.at, "dropped", change.dropped, outputs(slot), what)
end

---What this version says of a pointer replaces what earlier ones said.
---@param diagnostics Diagnostics
---@param slot Member
local function declare_pointers(diagnostics, slot)
  local change, what, said = slot.change, "a parameter of " .. slot.name, {}
  for _, word in ipairs { "out", "inout", "borrowed", "kept", "kept_read_only" } do
    for _, param in ipairs(named(diagnostics, slot.at, word, change[word], slot.params, what)) do
      local key = word:find("out") and "flow" or "hold"
      said[param] = said[param] or {}
      local other = said[param][key] or word == "borrowed" and said[param].flow or word
      if other ~= word then
        diagnostics:error(
          slot.at,
          "'%s' of %s cannot be both %s and %s",
          param.name,
          slot.name,
          other,
          word
        )
      end
      said[param][key] = word
      param.is_read_later = said[param].hold == "kept_read_only" or nil
      param.flow, param.hold =
        said[param].flow or "in", param.is_read_later and "kept" or said[param].hold
    end
  end
  for _, param in ipairs(named(diagnostics, slot.at, "length", change.length, slot.params, what)) do
    param.single = change.length[param.name]:find("^%s*1%s*$") ~= nil or nil
    param.length = not param.single and change.length[param.name] or nil
  end
end

---@param diagnostics Diagnostics
---@param slot Member
local function declare_meanings(diagnostics, slot)
  local values, mask, what =
    slot.change.values or {}, slot.change.mask or {}, "a parameter of " .. slot.name
  for _, word in ipairs { "values", "mask" } do
    for _, param in ipairs(named(diagnostics, slot.at, word, slot.change[word], slot.params, what)) do
      param.values, param.mask = values[param.name], mask[param.name]
      if param.values and param.mask then
        diagnostics:error(slot.at, "'%s' cannot have both values and mask", param.name)
      end
    end
  end
end

---@param diagnostics Diagnostics
---@param slot Member
local function declare_shapes(diagnostics, slot)
  local shapes = slot.change.shape
  for _, param in
    ipairs(
      named(diagnostics, slot.at, "shape", shapes, slot.params, "a parameter of " .. slot.name)
    )
  do
    local element, rows, columns = shapes[param.name]:match("^([%w_ ]+)(%b[])%s*(%b[])$")
    local declared = element and parser.declaration(element)
    if declared and not declared.name then
      param.shape =
        { template = declared.type, rows = rows:sub(2, -2), columns = columns:sub(2, -2) }
    else
      diagnostics:error(
        slot.at,
        "the shape of '%s' is not like \"float[rows][columns]\"",
        param.name
      )
    end
  end
end

---@param scope Scope
---@param slot Member
---@param site Site
function slots.bind_shapes(scope, slot, site)
  for _, param in ipairs(slot.params) do
    local element = param.shape and scope:bind(param.shape.template, site)
    local is_number = element and (types.is_integer(element) or types.class(element) == "float")
    param.shape = element and lists.copy(param.shape, { element = element })
    if element and not (is_number and types.pointee(param.type) and not param.length) then
      local message =
        "a shape is of numbers, for a pointer that has no length, and '%s' is not that"
      scope.diagnostics:error(slot.at, message, param.name)
    end
  end
end

---Completes a slot that this version states.
---@param diagnostics Diagnostics
---@param slot Member
---@param declared? Declared nil if only its name is restated
---@param is_later boolean whether there is a version before
---@return boolean valid
function slots.state(diagnostics, slot, declared, is_later)
  local change = slot.change
  if declared then
    local template = function_type(diagnostics, slot, declared)
    if not template then
      return false
    end
    slot.template, slot.pinned = template, nil
  end
  match(diagnostics, slot)
  declare_pointers(diagnostics, slot)
  declare_meanings(diagnostics, slot)
  declare_shapes(diagnostics, slot)
  for _, word in ipairs { "failure", "refresh", "stub" } do
    if change[word] ~= nil then
      slot[word] = change[word]
    end
  end
  if slot.previous then
    check_restated(diagnostics, slot)
  elseif is_later then
    check_new(diagnostics, slot)
  end
  return true
end

---@param diagnostics Diagnostics
---@param slot Member
---@param param Parameter
local function check_parameter(diagnostics, slot, param)
  local change, pointee = slot.change, types.pointee(param.type)
  local written = lists.set(change.out)[param.name] or lists.set(change.inout)[param.name]
  local held = lists.set(change.borrowed)[param.name] or lists.set(change.kept)[param.name]
  local cleared = lists.set(change.clear)[param.name]
  local external = types.class(param.type) == "opaque"
  if (written or cleared) and not external and (not pointee or types.strip(pointee).const) then
    local message = "the plugin cannot write '%s' of %s: out needs a pointer that is not to const"
    diagnostics:error(slot.at, message, param.name, slot.name)
  elseif held and not pointee and not external then
    diagnostics:error(
      slot.at,
      "'%s' of %s is %s but is no pointer",
      param.name,
      slot.name,
      param.hold
    )
  elseif cleared and pointee and types.class(pointee) == "void" then
    diagnostics:error(slot.at, "clear cannot zero '%s', whose size is unknown", param.name)
  elseif not pointee and change.length and change.length[param.name] then
    diagnostics:error(slot.at, "'%s' of %s has a length but is no pointer", param.name, slot.name)
  elseif types.class(param.type) == "void" then
    diagnostics:error(slot.at, "'%s' of %s has no usable type", param.name, slot.name)
  end
  if not pointee or types.strip(pointee).const then
    param.flow = "in"
  end
  param.length, param.hold = pointee and param.length, pointee and param.hold
end

---@param diagnostics Diagnostics
---@param slot Member
---@param type CType its function type, bound
function slots.bind(diagnostics, slot, type)
  slot.type = { kind = "pointer", to = type, scope = type.scope, version = type.version }
  slot.returns, slot.variadic = type.returns, type.variadic
  local earlier = slot.previous
  if earlier and types.class(earlier.returns) ~= types.class(slot.returns) then
    slot.failure = slot.change.failure
  end
  for i, param in ipairs(slot.params) do
    param.type = type.params[i].type
    check_parameter(diagnostics, slot, param)
  end
  if slot.refresh and slot.variadic then
    diagnostics:error(slot.at, "%s is variadic, so it cannot be wrapped for refresh", slot.name)
  end
end

return slots
