-- Writes the functions that convert a struct.
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")
local values = require("tenon.emit.values")

local converters = {}

---One field of a converter.
---@param body Body
---@param copy FieldCopy
---@param to string the pointer to the target
---@param from string the pointer to the source
function converters.field(body, copy, to, from)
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
    values.store_each(body, ("%s->%s"):format(to, target.name), target.type, copy.value)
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

---The arm that is in use. It goes before the other fields, while the target has its old tag.
---@param body Body
---@param choice Choice
---@param to string
---@param from string
local function write_choice(body, choice, to, from)
  local out = body.out
  local tag = (choice.own_tag and from .. "->" or "") .. choice.tag.name
  out:line("switch ((int64_t)%s) {", tag)
  for _, case in ipairs(choice.cases) do
    local labels = lists.map(case.values, function(constant)
      return ("case %s:"):format(constant.name)
    end)
    local may_declare = case.copy and case.copy.conversion and next(case.copy.conversion.refusals)
    if case.copy or not choice.is_tested then
      out:open(table.concat(labels, "\n") .. (may_declare and " {" or ""))
      if case.afresh then
        out:open("if (%s->%s != %s) {", to, choice.own_tag.name, tag)
        converters.field(body, case.afresh, to, from)
        out:line("break;")
        out:close()
      end
      if case.copy then
        converters.field(body, case.copy, to, from)
      end
      out:line("break;")
      out:close(may_declare and "}" or false)
    end
  end
  local reason = ("%s has a value that not both versions have"):format(choice.tag.name)
  out:open("default:")
  out:line(
    choice.is_tested and "break;"
      or table.concat(body.refuse("unsupported", text.c_string(reason)), "\n")
  )
  out:close()
end

---@param out Writer
---@param converter Converter
function converters.write(out, converter)
  local fresh =
    text.namer(lists.map(lists.extend(lists.copy(converter.params), converter.lent), function(param)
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
  local body = { out = out, fresh = fresh, refuse = refuse, is_converter = true }
  out:blank()
  out:list(
    ("static %s %s("):format(can_fail and "tenon_misfit_t" or "void", converter.name),
    params,
    ")"
  )
  out:open("{")
  for _, tag in ipairs(converter.lent) do
    out:line(
      "const %s = %s->%s;",
      types.spell(types.unqualified(tag.type), tag.name),
      from,
      tag.field.name
    )
  end
  if converter.choice then
    write_choice(body, converter.choice, to, from)
  end
  for _, copy in ipairs(converter.fields) do
    converters.field(body, copy, to, from)
  end
  if can_fail then
    out:line("return (tenon_misfit_t){NULL, false};")
  end
  out:close()
end

return converters
