-- Plans the pointers that lead to a temporary of the step's own: what is copied into it and back,
-- how long it is, and how long it has to last.
local Tokens = require("tenon.c.tokens")
local conventions = require("tenon.plan.conventions")
local fields = require("tenon.plan.fields")
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local meanings = require("tenon.meanings")
local types = require("tenon.c.types")

local pointers = {}

---How one side uses a pointer. What a version first declares holds for the one before too.
---@param planner CallPlanner
---@param param Parameter
---@return Parameter
local function declaration_of(planner, param)
  for _, newer in ipairs(param.flow == "in" and not param.hold and planner.newer.params or {}) do
    if newer.previous == param then
      local is_const = types.strip(types.pointee(param.type) --[[@as CType]]).const
      return is_const and newer.flow ~= "in" and { flow = "in", hold = "borrowed" } or newer
    end
  end
  return param
end

---The plugin gets a copy, so the spec has to say what the plugin does with it.
---@param planner CallPlanner
---@param param Parameter the plugin's
---@param why string
---@return Parameter declaration
function pointers.require_declaration(planner, param, why)
  local declared, name = declaration_of(planner, param), planner.call.names[param]
  local is_const = types.strip(types.pointee(param.type) --[[@as CType]]).const
  if declared.flow == "in" and not declared.hold then
    planner:error(
      "'%s' of %s %s, so say how the plugin uses it: borrowed = { \"%s\" } if it only reads it"
        .. " during the call, kept if it goes on reading it and the host leaves it unchanged%s",
      name,
      planner.newer.name,
      why,
      name,
      (is_const and "" or ", out if the call writes it, inout if the call reads and writes it")
        .. ((param.length or param.single) and "" or ". An array also needs a length")
    )
  elseif declared.flow ~= "in" and declared.hold == "kept" and not declared.is_read_later then
    local message = "'%s' of %s %s, and what the plugin writes to a kept copy would never arrive:"
    planner:error(
      message .. " that needs adapters, or kept_read_only if it writes only during the call",
      name,
      planner.newer.name,
      why
    )
  end
  return declared
end

---A pointer that never reaches the plugin has to be filled in if it is an output.
---@param slot Member
---@param param Parameter
---@return string? problem
function pointers.may_be_output(slot, param)
  local element = param.flow == "in" and not param.hold and types.pointee(param.type)
  local class = element and not types.strip(element).const and types.class(element)
  local is_buffer = class == "void" and conventions.is_buffer(param.name)
  local struct = element and types.struct(element)
  if struct and struct.lineage == struct.lineage.scope.lineages[1] then
    return nil -- the table itself
  elseif
    not class
    or class == "opaque"
    or class == "function"
    or class == "void" and not is_buffer
  then
    return nil
  end
  local message = "'%s' of %s does not always reach the plugin, so say how it is used: out ="
    .. ' { "%s" } if the call writes it, inout if it reads and writes it, else borrowed or kept'
  return message:format(param.name, slot.name, param.name)
end

---A step can copy one element only if there is no reason to think that there are more.
---@param slot Member
---@param param Parameter
---@param is_suspect? boolean it looks like an array, whatever is beside it
---@return string? problem
local function unknown_length(slot, param, is_suspect)
  local count = conventions.count_beside(slot, param)
  if not (count or is_suspect or param.type.decayed or conventions.is_array(param)) then
    return nil
  end
  local in_bytes = count and conventions.is_size(count.name)
  return ("'%s' of %s has no length%s, and it may be an array: add length = { %s = \"...\" }, with %s"):format(
    param.name,
    slot.name,
    count and (" but '%s' beside it"):format(count.name) or "",
    param.name,
    "its number of elements"
      .. (in_bytes and ". A size in bytes needs adapters" or "")
      .. (count and "" or ". One that ends in a sentinel needs adapters")
  )
end

---An output that only one side has is written as a whole, so its size has to be known.
---@param slot Member
---@param param Parameter
---@return string? problem
function pointers.unknown_extent(slot, param)
  local element = not param.shape and types.pointee(param.type) or nil
  local tail, class = element and conventions.tail(element), element and types.class(element)
  if not element or class == "opaque" then
    local message = "'%s' of %s is an output of unknown size: that needs adapters"
    return message:format(param.name, slot.name)
  elseif tail then
    local message = "'%s' of %s ends in '%s', which may run on past the struct: that needs adapters"
    return message:format(param.name, slot.name, tail.name)
  end
  local is_buffer = class == "void" or types.is_char(element)
  return not (param.length or param.single) and unknown_length(slot, param, is_buffer) or nil
end

---A length has to be a number. C would take a pointer for one without a word.
---@param slot Member
---@param param Parameter
---@return string? problem
function pointers.misfit_length(slot, param)
  local length, by_name = param.length or "", lists.by_name(slot.params)
  local star, name = length:match("^(%*?) ?([%w_]+)$")
  local holder, field = length:match("^([%w_]+) ?%-> ?([%w_]+)$")
  local counter = by_name[name or holder]
  local element = counter and types.pointee(counter.type)
  local struct = field and element and types.struct(element)
  local message = "the length of '%s' is \"%s\", but '%s' %s"
  if counter and star == "" and element then
    return message:format(param.name, length, name, ('is a pointer: write "*%s"'):format(name))
  elseif counter and star == "*" and types.is_integer(counter.type) then
    return message:format(param.name, length, name, ('is no pointer: write "%s"'):format(name))
  elseif struct and not conventions.field_names(struct)[field] then
    return message:format(param.name, length, holder, "has no such field in v" .. struct.version)
  end
end

---An array and its `inout` count, of which the plugin has neither, cannot be filled in: the count
---would still say that the array is full.
---@param param Parameter
---@param unserved Parameter[] those that do not reach the plugin
---@return string? problem
function pointers.unanswered_count(param, unserved)
  for _, name in ipairs(Tokens.free_names(param.flow == "out" and param.length or "")) do
    if (lists.by_name(unserved)[name.text] or {}).flow == "inout" then
      local message = "no plugin sets '%s', which counts the output '%s': that needs an adapter"
      return message:format(name.text, param.name)
    end
  end
end

---The array that runs on past the end of a struct.
---@class Tail
---@field source Member the host's field
---@field target Member the plugin's
---@field counter Member the host's field that counts its elements
---@field inward Conversion of an element
---@field outward? Conversion

---@param planner CallPlanner
---@param argument Argument
---@param from CType the host's struct
---@param to CType the plugin's
---@return Tail?
local function plan_tail(planner, argument, from, to)
  local ours, theirs = types.struct(from), types.struct(to)
  local source, nested = conventions.tail(from)
  local target, values = conventions.tail(to), planner.values
  local either = source or target
  if not (ours and theirs and either) or ours.lineage ~= theirs.lineage then
    return nil
  end
  local function refuse(advice)
    local message = "'%s' of %s ends in '%s', which may run on past the struct%s"
    planner:error(message, argument.name, planner.newer.name, either.name, advice)
  end
  local one_element = 'If the array has just one element, add length = "1" to that field'
  if not (source and target and source.origin == target.origin) then
    local other = source and theirs or ours
    local namesake, last = other.by_name[either.name], other.members[#other.members]
    if not (either.length and namesake and types.strip(namesake.type).count ~= 1) then
      local advice = ", and v%d ends in '%s': add after to that if it belongs earlier. "
      refuse(advice:format(other.version, last.name) .. one_element)
    end
    return nil
  end
  local counter = not nested and fields.counter(source, target, ours, theirs)
  if nested or argument.length or ours.lineage.size_member then
    refuse(": here that needs adapters. " .. one_element)
  elseif not counter then
    refuse(
      ': add length = "..." to that field, with the field that counts its elements. Any other measure needs adapters'
    )
  else
    local inward = values:plan(types.strip(source.type).of, types.strip(target.type).of)
    return inward and { source = source, target = target, counter = counter, inward = inward }
  end
end

---Whether another thread may change it, or any part of it, while a copy stands in for it.
---@param type CType
---@param in_depth boolean
---@return boolean
local function is_shared(type, in_depth)
  type = types.strip(type)
  local found = type.volatile or type.atomic or type.of and is_shared(type.of, in_depth)
  local struct = types.struct(type)
  for _, field in ipairs(in_depth and (type.fields or struct and struct.members) or {}) do
    found = found or is_shared(field.type, true)
  end
  return found == true
end

---A mask that the plugin may write at any time has to be the host's own. All that a step can do is
---to clear, after the call, the bits that one side lacks.
---@param argument Argument
---@param source Parameter the host's
---@return boolean applies
local function share_mask(argument, source)
  local from, to = source.type, argument.param.type
  local mask = from.to and to.to and (from.to.mask or to.to.mask)
  local is_one = not (source.length or argument.param.length)
  if
    not (mask and is_one and source.flow ~= "in" and types.identity(from) == types.identity(to))
  then
    return false
  end
  argument.kind, argument.inward = "value", { kind = "same", from = from, to = to, refusals = {} }
  argument.hidden_bits = meanings.unshared_bits(mask, from.version, to.version)
  return true
end

---A copy is at another address and may have another size, so no parameter may measure the original.
---@param planner CallPlanner
---@param pointer Parameter the newer version's
---@param is_resized boolean
---@return string? problem
local function measured_original(planner, pointer, is_resized)
  local slot, name = planner.newer, pointer.name
  local last = not pointer.single and conventions.end_beside(slot, pointer)
  local size = is_resized and conventions.bytes_beside(slot, pointer)
  if last then
    local message = "'%s' and '%s' of %s may be the two ends of an array, which needs adapters."
      .. ' If each leads to one element, add length = { %s = "1" }'
    return message:format(name, last.name, slot.name, name)
  elseif size and size.previous and not planner.step.newer.converts[size.name] then
    local message = "'%s' of %s may measure '%s' in bytes, and the two versions differ in that:"
      .. " it needs adapters. If it means something else, give it another name"
    return message:format(size.name, slot.name, name)
  end
end

---A pointer to something that changes goes through a temporary.
---@param planner CallPlanner
---@param argument Argument
---@param source Parameter the host's
---@return string? problem
function pointers.convert(planner, argument, source)
  local param, values, call = argument.param, planner.values, planner.call
  local from, to = types.pointee(source.type), types.pointee(param.type)
  if not (from and to) then
    return nil
  end
  local ours, theirs = declaration_of(planner, source), declaration_of(planner, param)
  local reads, writes = ours.flow ~= "out", ours.flow ~= "in" and theirs.flow ~= "in"
  if theirs.hold == "kept" and not argument.never_null and share_mask(argument, source) then
    return nil
  elseif (reads or types.struct(from)) and is_shared(from, theirs.hold == "kept") then
    return "a copy cannot follow what is volatile or atomic"
  elseif theirs.hold == "kept" and not theirs.is_read_later and conventions.is_watched(param) then
    return "a copy cannot follow a number that the plugin keeps watching"
  end
  argument.length = planner:room(source) or planner:room(param)
  local errors = planner.errors
  argument.kind, argument.tail = "pointer", plan_tail(planner, argument, from, to)
  local tail, problem = argument.tail, nil
  if planner.errors > errors then
    return nil
  end
  if reads then
    argument.inward, problem =
      values:plan(from, to, { head_only = tail ~= nil, is_argument = not argument.length })
  end
  if (writes or not reads) and not problem then
    argument.outward, problem = values:plan(to, from, { head_only = tail ~= nil, updates = reads })
  end
  if problem then
    argument.kind = nil
    return problem
  end

  if tail and not reads then
    local message = "the room in '%s' of %s is in its '%s', so it is inout, or else needs adapters"
    planner:error(message, argument.name, planner.newer.name, tail.counter.name)
  elseif tail and writes then
    local source_type, target_type = types.strip(tail.source.type), types.strip(tail.target.type)
    tail.outward = values:plan(target_type.of, source_type.of, { updates = true })
  end
  local is_up = planner.newer == call.host
  local is_resized = layout.of(from) ~= layout.of(to)
  local measured = measured_original(planner, is_up and source or param, is_resized)
  if measured then
    planner:report(measured)
  elseif not (argument.length or tail or source.single or param.single) then
    local is_text = types.is_char(from) or types.is_char(to)
    local is_input = not types.struct(from) and theirs.flow == "in"
    planner:report(
      unknown_length(planner.newer, is_up and source or param, is_text or is_input)
        or unknown_length(planner.newer.previous, is_up and param or source)
    )
  end
  pointers.require_declaration(planner, param, "points to something that the step converts")
  argument.kept = theirs.hold == "kept"
  local struct = not (argument.length or tail) and types.struct(to)
  argument.copies = struct
      and struct.lineage.spare
      and 2 + (struct.lineage.spare - 1) // struct.size
    or nil
  argument.presets = not reads and values:presets(to, from) or nil
end

---Adds the structs that a type leads to, by their lineages.
---@param type CType
---@param reached table<Lineage, boolean>
local function reach(type, reached)
  types.each_named(type, function(named)
    local struct = types.struct(named)
    if struct and not reached[struct.lineage] then
      reached[struct.lineage] = true
      for _, field in ipairs(struct.members or {}) do
        reach(field.type, reached)
      end
    end
  end)
end

---A struct that changes in `version`, and that no slot names.
---@param version Version
---@return Lineage?
local function unnamed_change(version)
  local reached = {}
  for _, member in ipairs(version.members) do
    reach(member.type, reached)
  end
  for _, lineage in ipairs(version.table.lineage.scope.lineages) do
    local old, new = lineage.at_version[version.number - 1], lineage.at_version[version.number]
    local is_named = reached[lineage] or new == version.table
    if old and new and old.layout ~= new.layout and not is_named then
      return lineage
    end
  end
end

---The `void *` inside a struct of the slot's, or its result, that may lead to any struct.
---@param slot Member
---@param version Version
---@return string?
local function untyped_place(slot, version)
  local reached = {}
  reach(slot.type, reached)
  for _, lineage in ipairs(version.table.lineage.scope.lineages) do
    local struct = reached[lineage] and lineage.at_version[version.number]
    local field = struct and struct ~= version.table and conventions.any_struct_in(struct)
    if field then
      return ("'%s' of %s, in %s"):format(field.name, lineage.name, slot.name)
    end
  end
  local result = types.pointee(slot.returns)
  return result and types.class(result) == "void" and "the result of " .. slot.name or nil
end

---A struct that changes, and that no slot names, may still cross behind a `void *`.
---@param planner CallPlanner
function pointers.check_untyped(planner)
  local slot, newer = planner.newer, planner.step.newer
  local step = planner.step
  if step.unnamed_change == nil then
    step.unnamed_change = unnamed_change(newer) or false
  end
  local lineage, param = step.unnamed_change, conventions.any_struct(slot)
  local place = lineage and untyped_place(slot, newer)
  local message = "%s changes and no slot names it, so it may cross as %s: that needs adapters."
    .. " If it does not, %s"
  if lineage and param and not newer.converts[param.name] then
    local name = param.name
    local advice = ('add convert "%s" { up = "%s", down = "%s" }'):format(name, name, name)
    planner:error(message, lineage.name, ("'%s' of %s"):format(name, slot.name), advice)
  elseif lineage and place then
    planner:error(message, lineage.name, place, "declare its new layout under another name")
  end
end

---A plugin cannot go on using memory that the host lends only for the call.
---@param planner CallPlanner
---@param source Parameter
---@param param Parameter
function pointers.compare_holds(planner, source, param)
  if source.hold == "borrowed" and param.hold == "kept" then
    local message =
      "a v%d plugin keeps '%s' of %s, and a v%d host only lends it: that needs adapters"
    local step, name = planner.step, planner.call.names[source]
    planner:error(message, step.plugin.number, name, planner.newer.name, step.host.number)
  end
end

---A stand-in such as `&(config_t){0}` is on the step's stack, unless it can be static.
---@param planner CallPlanner
---@param argument Argument
---@param value Expression
function pointers.stand_in(planner, argument, value)
  local param, element = argument.param, types.pointee(argument.param.type)
  if not element or not (argument.length or value.text:find("{")) then
    return
  end
  local is_undeclared = param.flow == "in" and not param.hold
  if value.constant and is_undeclared and types.strip(element).const then
    argument.kept = true
  else
    local declared = pointers.require_declaration(planner, param, "points to a stand-in")
    argument.kept = declared.hold == "kept"
  end
  if argument.kept and not argument.length then
    argument.kept, argument.static = false, true
    if not value.constant then
      local message =
        "'%s' of %s is kept, so its stand-in has to be constant, or an object that lasts"
      planner:error(message, argument.name, planner.newer.name)
    end
  end
end

---The plugin gets zeros, or a callback that does nothing, where the host passes NULL.
---@param planner CallPlanner
---@param argument Argument
function pointers.replace_null(planner, argument)
  local name, param = argument.name, argument.param
  local pointee = types.pointee(param.type)
  local class = pointee and types.class(pointee)
  if class == "function" and argument.kind then
    local idle = planner:expression("do_nothing", "never_null", nil, param.type)
    argument.kind, argument.value = "expression", ("%s ? %s : %s"):format(name, name, idle)
    argument.never_null = true
  elseif pointee and layout.of(pointee) and not (param.length or conventions.tail(pointee)) then
    argument.kind, argument.inward, argument.never_null = nil, nil, true
  else
    planner:error(
      "never_null is for a callback or a pointer to one value, and '%s' is neither",
      name
    )
  end
end

return pointers
