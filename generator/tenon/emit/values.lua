-- Writes the statements that convert a value.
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
---@field is_converter? boolean it converts a struct, in which a plugin expects its own table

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

---A value that is neither a list nor a string is that of each element of an array.
---@param body Body
---@param place string
---@param type CType
---@param value string
function values.store_each(body, place, type, value)
  local array = types.strip(type)
  if not array.count or value == "0" or value:find('^["{]') then
    return values.store(body.out, place, type, value)
  end
  local i = values.loop(body, tostring(array.count))
  values.store_each(body, ("%s[%s]"):format(place, i), array.of, value)
  values.end_loop(body)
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
  local fill = move.conversion.fill
  local is_too_short = target.count < source.count and not (fill or move.count)
  local is_text = move.conversion.is_text
  if move.count then
    values.refuse_if(body, ("(size_t)%s > %d"):format(move.count, fewest), "out_of_range", reason)
  elseif is_too_short and is_text then
    values.refuse_if(body, ("!memchr(%s, 0, %d)"):format(move.from, fewest), "out_of_range", reason)
  end
  if is_too_short and (move.conversion.is_bytes or not is_text) then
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
  if fill and target.count > source.count and not move.conversion.updates then
    i = values.loop(body, tostring(target.count - source.count))
    to = ("%s[%d + %s]"):format(move.to, source.count, i)
    if fill == "last" then
      out:list(
        "memcpy(",
        { "&" .. to, ("&%s[%d]"):format(move.to, source.count - 1), "sizeof *" .. move.to },
        ");"
      )
    else
      values.store_each(body, to, target.of, fill)
    end
    values.end_loop(body)
  end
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
  local finder = body.is_converter and "tenon_own_table" or "tenon_table_as"
  body.out:line("%s = %s(%s, %d);", move.to, finder, move.from, target.version)
end

---@param body Body
---@param move Move
local function convert_integer(body, move)
  local conversion, from = move.conversion, move.from
  local type, bits = types.spell(conversion.to), conversion.hidden_bits
  if conversion.helper then
    local reason = ("%s has a value that only one of the versions has"):format(move.what)
    local condition = ("!%s(%s)"):format(conversion.helper.name, from)
    values.refuse_if(body, condition, "unsupported", text.c_string(reason))
  end
  from = bits and ("TENON_WITHOUT(%s, %s, %s)"):format(types.spell(conversion.from), from, bits)
    or from
  if bits and conversion.updates then
    body.out:line("%s &= (%s)(%s);", move.to, type, bits)
    from = ("(%s | (%s)%s)"):format(from, types.spell(conversion.from), move.to)
    local merged = body.fresh("mask")
    body.out:line("const %s = %s;", types.spell(conversion.from, merged), from)
    from = merged
  end
  body.out:line("%s = (%s)%s;", move.to, type, from)
  if conversion.refusals.out_of_range then
    local reason = ("%s does not fit in %s"):format(move.what, type)
    local condition = ("!TENON_SAME(%s, %s)"):format(move.to, from)
    values.refuse_if(body, condition, "out_of_range", text.c_string(reason))
  end
end

---@param body Body
---@param move Move
local function convert_mapped(body, move)
  local conversion, helper = move.conversion, move.conversion.helper --[[@as Helper]]
  local value, can_fail =
    ("%s(%s)"):format(helper.name, move.from), conversion.refusals.out_of_range
  local failed = "!" .. move.to
  if can_fail and helper.to == "number" then
    local number = body.fresh("number")
    body.out:line("const int64_t %s = %s;", number, value)
    value, failed =
      number, ("%s == TENON_NO_NUMBER || !TENON_SAME(%s, %s)"):format(number, move.to, number)
  end
  body.out:line("%s = (%s)%s;", move.to, types.spell(conversion.to), value)
  if can_fail then
    local reason = ("%s has no counterpart in v%d"):format(move.what, conversion.to.version)
    values.refuse_if(body, failed, "out_of_range", text.c_string(reason))
  end
end

---@param body Body
---@param move Move
function values.convert(body, move)
  local conversion, out = move.conversion, body.out
  local type = types.strip(conversion.to)
  if conversion.kind == "integer" then
    convert_integer(body, move)
  elseif conversion.kind == "mapped" then
    convert_mapped(body, move)
  elseif conversion.kind == "array" then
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
end

return values
