-- Writes the statements that convert a value, and the functions that convert a struct.
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")

local values = {}

---The function whose body is being written.
---@class Body
---@field out Writer
---@field fresh fun(wanted: string): string
---@field refuse fun(refusal: string, reason: string): string[] the statements that give up. The refusal is a Refusal, or a C condition that holds if it is "unsupported"
---@field loops? integer

---@param body Body
---@param condition string
---@param refusal string
---@param reason string a C expression
function values.refuse_if(body, condition, refusal, reason)
  local statements = body.refuse(refusal, reason)
  body.out:open(#statements > 1 and "if (%s) {" or "if (%s)", condition)
  body.out:line(table.concat(statements, "\n"))
  body.out:close(#statements > 1 and "}")
end

---Opens a loop, which the caller closes with values.end_loop.
---@param body Body
---@param count string
---@param condition? string
---@return string index
function values.loop(body, count, condition)
  body.loops = (body.loops or 0) + 1
  body[body.loops] = body[body.loops]
    or body.fresh(("ijk"):sub(body.loops, body.loops):gsub("^$", "i"))
  local i = body[body.loops]
  body.out:open(
    "for (size_t %s = 0; %s%s < %s; %s++) {",
    i,
    condition and condition .. " && " or "",
    i,
    count,
    i
  )
  return i
end

---@param body Body
function values.end_loop(body)
  body.loops = body.loops - 1
  body.out:close()
end

---@param expression string
---@return string
function values.operand(expression)
  return expression:find("^%-?[%w_.]+$") and expression or "(" .. expression .. ")"
end

---@param length string
---@return string
function values.count(length)
  return "(size_t)" .. values.operand(length)
end

---The condition that `place` does not hold a value that the spec gives.
---@param place string
---@param type CType
---@param value string
---@return string
function values.differs(place, type, value)
  if value:find('^"') then
    return ("!%s || strcmp(%s, %s) != 0"):format(place, place, value)
  end
  local wraps = value:find("^%-") and types.is_integer(type) and not types.strip(type).entity.signed
  local cast = wraps and ("(%s)"):format(types.spell(types.unqualified(type))) or ""
  return ("%s != %s%s"):format(place, cast, values.operand(value))
end

---Whether any part of it is const or volatile, so that it is copied as bytes.
---@param type CType
---@return boolean
local function is_qualified(type)
  type = types.strip(type)
  local found = type.const or type.volatile or type.of and is_qualified(type.of)
  for _, part in ipairs(type.fields or types.struct(type) and type.entity.members or {}) do
    found = found or is_qualified(part.type)
  end
  return found == true
end

---@param place string
---@return string
local function address(place)
  return place:match("^%*([%w_]+)$") or ("&" .. place)
end

---A value that the spec gives, as an expression of `type`.
---@param type CType
---@param value string
---@return string
function values.literal(type, value)
  local class = types.class(type)
  if (class == "struct" or class == "array") and (value == "0" or value:find('^"')) then
    value = "{" .. value .. "}"
  end
  return value:find("^{") and ("(%s)%s"):format(types.spell(types.unqualified(type)), value)
    or value
end

---Stores a value that the spec gives.
---@param out Writer
---@param place string
---@param type CType
---@param value? string nil for zeros
function values.store(out, place, type, value)
  local class = types.class(type)
  local aggregate = class == "array" or class == "struct"
  if aggregate and (not value or value:find("^{? ?0 ?}?$")) then
    out:line("memset(%s, 0, sizeof %s);", address(place), place)
  elseif value and (class == "array" or type.kind == "record" or type.const) then
    local literal = values.literal(type, value:find("^{") and value or "{" .. value .. "}")
    out:list(
      "memcpy(",
      { "(void *)" .. address(place), "&" .. "(" .. literal .. ")", "sizeof " .. place },
      ");"
    )
  else
    out:line(
      "%s = %s;",
      place,
      value and values.literal(type, value) or class == "pointer" and "NULL" or "0"
    )
  end
end

---@param body Body
---@param place string
---@param type CType
---@param presets Preset[]
function values.preset(body, place, type, presets)
  local array = types.strip(type)
  if array.of then
    local i = values.loop(body, tostring(array.count))
    values.preset(body, ("%s[%s]"):format(place, i), array.of, presets)
    return values.end_loop(body)
  end
  for _, preset in ipairs(presets) do
    local field = ("%s.%s"):format(place, preset.field.name)
    if preset.inner then
      values.preset(body, field, preset.field.type, preset.inner)
    else
      values.store(body.out, field, preset.field.type, preset.value)
    end
  end
end

---@class Move
---@field conversion Conversion
---@field to string
---@field from string
---@field what string for the reason of a refusal
---@field count? string how many elements of an array are in use

---@param body Body
---@param move Move
local function convert_array(body, move)
  local source, target = types.strip(move.conversion.from), types.strip(move.conversion.to)
  local fewest, out = math.min(source.count, target.count), body.out
  local reason = text.c_string(("%s has more than %d elements"):format(move.what, fewest))
  if move.count then
    values.refuse_if(body, ("(size_t)%s > %d"):format(move.count, fewest), "out_of_range", reason)
  elseif target.count < source.count and move.conversion.is_text then
    values.refuse_if(body, ("!memchr(%s, 0, %d)"):format(move.from, fewest), "out_of_range", reason)
  elseif target.count < source.count then
    local tail = ("&%s[%d], %d * sizeof *%s"):format(
      move.from,
      fewest,
      source.count - fewest,
      move.from
    )
    values.refuse_if(body, ("!tenon_is_zero(%s)"):format(tail), "out_of_range", reason)
  end
  if not move.conversion.updates then
    out:line("memset(%s, 0, sizeof %s);", move.to, move.to)
  end
  local i = values.loop(body, move.count and "(size_t)" .. move.count or tostring(fewest))
  local to, from = ("%s[%s]"):format(move.to, i), ("%s[%s]"):format(move.from, i)
  values.convert(
    body,
    { conversion = move.conversion.element, to = to, from = from, what = move.what }
  )
  values.end_loop(body)
end

---@param body Body
---@param move Move
local function convert_struct(body, move)
  local converter = move.conversion.converter --[[@as Converter]]
  local arguments = { address(move.to), address(move.from) }
  for _, param in ipairs(converter.params) do
    table.insert(arguments, param.name)
  end
  local refusals = lists.keys(converter.refusals)
  if #refusals == 0 then
    return body.out:list(converter.name .. "(", arguments, ");")
  end
  local misfit = body.fresh("misfit")
  body.out:list(("tenon_misfit_t %s = %s("):format(misfit, converter.name), arguments, ");")
  values.refuse_if(
    body,
    misfit .. ".reason",
    refusals[2] and misfit .. ".unsupported" or refusals[1],
    misfit .. ".reason"
  )
end

---@param body Body
---@param move Move
local function convert_table(body, move)
  local target = types.struct(types.pointee(move.conversion.to) --[[@as CType]]) --[[@as Struct]]
  if move.conversion.refusals.unsupported then
    local reason = "%s points to a table that has no ladder: open it, or raise TENON_LADDERS"
    local condition = ("%s && !tenon_ladder_of(%s)"):format(move.from, move.from)
    values.refuse_if(body, condition, "unsupported", text.c_string(reason:format(move.what)))
  end
  body.out:line("%s = tenon_table_as(%s, %d);", move.to, move.from, target.version)
end

---@param body Body
---@param move Move
function values.convert(body, move)
  local conversion, out = move.conversion, body.out
  local type = types.strip(conversion.to)
  if conversion.kind == "array" then
    convert_array(body, move)
  elseif conversion.kind == "struct" then
    convert_struct(body, move)
  elseif conversion.kind == "table" then
    convert_table(body, move)
  elseif conversion.kind ~= "same" then
    out:line("%s = (%s)%s;", move.to, types.spell(conversion.to), move.from)
  elseif
    is_qualified(conversion.to) and (type.kind == "array" or types.class(type) == "struct")
  then
    local to, from = "(void *)" .. address(move.to), "(const void *)" .. address(move.from)
    out:list("memcpy(", { to, from, "sizeof " .. move.to }, ");")
  elseif type.kind == "array" or conversion.to.kind == "record" then
    out:line("memcpy(%s, %s, sizeof %s);", address(move.to), address(move.from), move.to)
  else
    out:line("%s = %s;", move.to, move.from)
  end
  if conversion.kind == "integer" and conversion.refusals.out_of_range then
    local reason = ("%s does not fit in %s"):format(move.what, types.spell(conversion.to))
    values.refuse_if(
      body,
      ("!TENON_SAME(%s, %s)"):format(move.to, move.from),
      "out_of_range",
      text.c_string(reason)
    )
  end
end

---A value that is neither a list nor a string is that of each element of an array.
---@param body Body
---@param place string
---@param type CType
---@param value string
local function store_each(body, place, type, value)
  local array = types.strip(type)
  if not array.count or value == "0" or value:find('^["{]') then
    return values.store(body.out, place, type, value)
  end
  local i = values.loop(body, tostring(array.count))
  store_each(body, ("%s[%s]"):format(place, i), array.of, value)
  values.end_loop(body)
end

---One field of a converter.
---@param body Body
---@param copy FieldCopy
---@param to string the pointer to the target
---@param from string the pointer to the source
function values.field(body, copy, to, from)
  local source, target, out = copy.from, copy.to, body.out
  if copy.skipped then
    return
  elseif copy.least then
    ---@cast source Member
    local size = ("%s->%s"):format(from, source.name)
    local reason = ("%s is too small to cover the struct's fields"):format(source.name)
    local condition = ("%s && TENON_ABOVE(%d, %s)"):format(size, copy.least, size)
    values.refuse_if(body, condition, "out_of_range", text.c_string(reason))
  end
  if not target then
    ---@cast source Member
    local reason = ("%s is not %s, which the older version cannot express"):format(
      source.name,
      copy.value
    )
    local condition = values.differs(from .. "->" .. source.name, source.type, copy.value)
    values.refuse_if(body, condition, "unsupported", text.c_string(reason))
  elseif not source and target.anonymous then
    out:line(
      "memset((char *)%s + %d, 0, %d); /* holds %s */",
      to,
      target.offset,
      target.size,
      target.name
    )
  elseif copy.value then
    store_each(body, ("%s->%s"):format(to, target.name), target.type, copy.value)
  elseif target.anonymous or target.type.const then
    local arguments = {
      ("(char *)%s + %d"):format(to, target.offset),
      ("(const char *)%s + %d"):format(from, source.offset),
      tostring(target.size),
    }
    out:list("memcpy(", arguments, ("); /* %s */"):format(target.name))
  else
    values.convert(body, {
      conversion = copy.conversion,
      to = ("%s->%s"):format(to, target.name),
      from = ("%s->%s"):format(from, source.name),
      what = target.name,
      count = copy.counter and ("%s->%s"):format(from, copy.counter.name),
    })
  end
end

---@param out Writer
---@param converter Converter
function values.converter(out, converter)
  local fresh = text.namer(lists.map(converter.params, function(param)
    return param.name
  end))
  local to, from, can_fail = fresh("to"), fresh("from"), next(converter.refusals) ~= nil
  local params = {
    ("%s *%s"):format(types.struct_name(converter.to), to),
    ("const %s *%s"):format(types.struct_name(converter.from), from),
  }
  for _, param in ipairs(converter.params) do
    table.insert(params, types.spell(param.type, param.name))
  end
  local function refuse(refusal, reason)
    local unsupported = ({ unsupported = "true", out_of_range = "false" })[refusal] or refusal
    return { ("return (tenon_misfit_t){%s, %s};"):format(reason, unsupported) }
  end
  local body = { out = out, fresh = fresh, refuse = refuse }
  out:blank()
  out:list(
    ("static %s %s("):format(can_fail and "tenon_misfit_t" or "void", converter.name),
    params,
    ")"
  )
  out:open("{")
  for _, copy in ipairs(converter.fields) do
    values.field(body, copy, to, from)
  end
  if can_fail then
    out:line("return (tenon_misfit_t){NULL, false};")
  end
  out:close()
end

return values
