-- Writes the temporary that a step passes in place of a pointer: its filling and its writing back.
local Tokens = require("tenon.c.tokens")
local layout = require("tenon.c.layout")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")
local values = require("tenon.emit.values")

---@class Temporary
---@field body SlotWriter
---@field argument Argument
---@field name string
---@field type CType of an element
---@field count? string the variable that holds its number of elements, if it is an array
---@field length? string the variable that holds the length of its tail
---@field blank? string the variable that holds what each element starts as, unless that is zeros
local Temporary = {}
Temporary.__index = Temporary

---@param type CType
---@return CType
local function writable(type)
  type = types.unqualified(type)
  type.of = type.of and writable(type.of)
  return type
end

---@param argument Argument
---@return CType
local function element_type(argument)
  return writable(types.pointee(argument.param.type) --[[@as CType]])
end

---Gives the pointer to a lasting copy of the elements at `pointer`.
---@param body SlotWriter
---@param argument Argument
---@param pointer string
---@param count string
---@return string
function Temporary.keep(body, argument, pointer, count)
  local original = argument.kind == "pointer" and argument.name or nil
  local name, type = body.fresh(argument.name .. "_kept"), types.spell(element_type(argument))
  local optional = not argument.never_null and original
  local head = ("%s = %sTENON_KEEP("):format(
    types.spell(argument.param.type, name),
    optional and ("!%s ? NULL : "):format(optional) or ""
  )
  body.out:list(head, { body.ladder, type, original or "NULL", pointer, count }, ");")
  local reason = text.c_string(("there is no memory to keep %s"):format(argument.name))
  values.refuse_if(body, (optional and optional .. " && !" or "!") .. name, "out_of_range", reason)
  return name
end

---Declares a variable that holds a size, which is 0 where the host passes NULL.
---@param name string
---@param length string
---@return string
function Temporary:measure(name, length)
  local variable, size = self.body.fresh(name), values.count(length)
  size = self.argument.source and ("%s ? %s : 0"):format(self.argument.name, size) or size
  self.body.out:line("const size_t %s = %s;", variable, size)
  return variable
end

---@param name string
function Temporary:declare_element(name)
  local class, out = types.class(self.type), self.body.out
  local aggregate = class == "struct" or class == "array"
  out:line(aggregate and "%s;" or "%s = 0;", types.spell(self.type, name))
  if aggregate then
    out:line("tenon_clear(&%s, sizeof %s);", name, name)
  end
end

---Declares it, zeroed.
---@param body SlotWriter
---@param argument Argument
---@return Temporary
function Temporary.declare(body, argument)
  local name, tail = argument.name, argument.tail
  name = argument.source and body.fresh(("%s_v%d"):format(name, body.step.plugin.number)) or name
  local self = setmetatable(
    { body = body, argument = argument, name = name, type = element_type(argument) },
    Temporary
  )
  if tail then
    self.length =
      self:measure(name .. "_length", ("%s->%s"):format(argument.name, tail.counter.name))
    self.count = body.fresh(name .. "_room")
    local room = { types.spell(self.type), tail.target.name, self.length }
    body.out:list(("const size_t %s = TENON_WITH_TAIL("):format(self.count), room, ");")
  elseif argument.length then
    self.count = self:measure(name .. "_count", argument.length)
  elseif argument.copies then
    self.count = tostring(argument.copies)
    body.out:line("%s = {0};", types.spell(self.type, ("%s[%s]"):format(name, self.count)))
    return self
  else
    self:declare_element(name)
    return self
  end
  body.out:line("TENON_ARRAY(%s, %s, %s);", types.spell(self.type), name, self.count)
  local reason = ("the length of %s is negative or too large"):format(argument.name)
  values.refuse_if(body, "!" .. name, "out_of_range", text.c_string(reason))
  return self
end

---Writes what `visit` does for each element, or for the only one.
---@param visit fun(ours: string, theirs: string, index?: string) ours is the temporary's
function Temporary:each(visit)
  local body, argument = self.body, self.argument
  if argument.length then
    local i = values.loop(body, self.count)
    visit(("%s[%s]"):format(self.name, i), ("%s[%s]"):format(argument.name, i), i)
    values.end_loop(body)
  elseif argument.source then
    body.out:open("if (%s) {", argument.name)
    visit((self.count and "*" or "") .. self.name, "*" .. argument.name)
    body.out:close()
  else
    visit(self.name, "")
  end
end

---Whether a field is a pointer that can lead into another, which is an array.
---@param pointer FieldCopy
---@param array FieldCopy
---@return boolean
local function may_point_into(pointer, array)
  local is_copied = pointer.from and pointer.to and not (pointer.value or pointer.to.type.const)
  if not (is_copied and array.from and array.to) then
    return false
  end
  local target, element = types.pointee(pointer.from.type), types.strip(array.from.type).of
  if not (target and element) then
    return false
  elseif types.class(target) == "void" or layout.of(target) == 1 then
    return layout.of(element) == 1
  end
  return types.identity(types.unqualified(target)) == types.identity(types.unqualified(element))
end

---Makes a pointer into one of the source's own arrays lead into the target's.
---@param conversion? Conversion
---@param to string
---@param from string
function Temporary:move_pointers(conversion, to, from)
  local function field(struct, member)
    return (struct:find("^%*") and struct:sub(2) .. "->" or struct .. ".") .. member.name
  end
  local copies = conversion and conversion.kind == "struct" and conversion.converter.fields or {}
  for _, copy in ipairs(copies) do
    if copy.from and copy.to and not copy.to.anonymous then
      self:move_pointers(copy.conversion, field(to, copy.to), field(from, copy.from))
    end
    for _, array in ipairs(copies) do
      if may_point_into(copy, array) then
        local source = field(from, array.from)
        local size = array.skipped and ("%s * sizeof *%s"):format(self.length, source)
        local pointer, target = field(to, copy.to), field(to, array.to)
        local arguments = { pointer, target, source, size or "sizeof " .. source }
        self.body.out:list("TENON_MOVE_POINTER(", arguments, ");")
      end
    end
  end
end

---@param conversion Conversion
---@param to string
---@param from string
function Temporary:convert(conversion, to, from)
  values.convert(
    self.body,
    { conversion = conversion, to = to, from = from, what = self.argument.name }
  )
  -- A kept copy has yet to move, and the host's struct lasts as long.
  if not (self.argument.kept and conversion == self.argument.inward) then
    self:move_pointers(conversion, to, from)
  end
end

---@param tail Tail
---@param conversion Conversion one of the tail's two
function Temporary:convert_tail(tail, conversion)
  local i = values.loop(self.body, self.length)
  local to = ("TENON_TAIL(%s, %s)[%s]"):format(self.name, tail.target.name, i)
  local from = ("TENON_TAIL(%s, %s)[%s]"):format(self.argument.name, tail.source.name, i)
  if conversion == tail.outward then
    to, from = from, to
  end
  self:convert(conversion, to, from)
  values.end_loop(self.body)
end

---An integer output starts as the host's own, so that one which the plugin leaves alone stays.
---@param theirs string
---@return string? value nil for any other output
function Temporary:seed(theirs)
  local conversion = self.argument.outward
  if not (conversion and conversion.kind == "integer") then
    return nil
  elseif types.class(conversion.to) == "bool" then
    -- It may not be initialised, and to read that as a bool is undefined.
    return ("(*(const unsigned char *)&%s == 1)"):format(theirs)
  end
  return ("TENON_OR_ZERO(%s, %s)"):format(types.spell(self.type), theirs)
end

---Fills it in, and gives the expression to pass.
---@return string
function Temporary:prepare()
  local body, argument, out = self.body, self.argument, self.body.out
  if argument.inward then
    self:each(function(ours, theirs)
      self:convert(argument.inward, ours, theirs)
    end)
  elseif argument.presets then
    self.blank = body.fresh(self.name .. "_blank")
    self:declare_element(self.blank)
    values.preset(body, self.blank, self.type, argument.presets)
    self:each(function(ours)
      out:line("memcpy(&%s, &%s, sizeof %s);", ours, self.blank, self.blank)
    end)
  elseif self:seed("") then
    self:each(function(ours, theirs)
      out:line("%s = %s;", ours, self:seed(theirs))
    end)
  elseif argument.value and argument.value ~= "NULL" and argument.value ~= "0" then
    self:each(function(ours)
      values.store(out, ours, self.type, argument.value)
    end)
  end
  if argument.tail then
    self:convert_tail(argument.tail, argument.tail.inward)
  end
  local pointer = (self.count and "" or "&") .. self.name
  if argument.kept then
    self.count = self.count or "1"
    self.name = Temporary.keep(body, argument, pointer, self.count)
    return self.name
  end
  local may_be_null = argument.source and not argument.never_null
  return may_be_null and ("%s ? %s : NULL"):format(argument.name, pointer) or pointer
end

---The condition that the plugin changed an element of an output.
---@param ours string
---@param theirs string
---@return string
function Temporary:was_written(ours, theirs)
  if self.blank then
    return ("!tenon_is_equal(&%s, &%s, sizeof %s)"):format(ours, self.blank, self.blank)
  end
  local seed = self:seed(theirs)
  return seed and ("%s != %s"):format(ours, seed)
    or ("!tenon_is_zero(&%s, sizeof %s)"):format(ours, ours)
end

---Whether the call may change the length, as in `list(int *keys, int *n)`.
---@return boolean
function Temporary:may_shrink()
  local call = self.body.bridge.call --[[@as Call]]
  for _, name in ipairs(Tokens.free_names(self.argument.length or "")) do
    for _, param in ipairs(call.host.params) do
      if param.flow == "inout" and call.names[param] == name.text then
        return true
      end
    end
  end
  return false
end

---What went in comes back whatever the result. An output comes back if the call succeeded, or if
---the plugin wrote it all the same, as with the size that a buffer needs.
---@param success? string the condition that the call succeeded; nil if its result does not tell
function Temporary:write_back(success)
  local argument, out = self.argument, self.body.out
  self:each(function(ours, theirs, i)
    local expected = { success }
    if self:may_shrink() then
      table.insert(expected, ("%s < %s"):format(i, values.count(argument.length)))
    end
    local condition = not argument.inward and table.concat(expected, " && ") or ""
    if condition ~= "" then
      condition = expected[2] and "(" .. condition .. ")" or condition
      out:open("if (%s || %s) {", condition, self:was_written(ours, theirs))
    end
    self:convert(argument.outward, theirs, ours)
    if condition ~= "" then
      out:close()
    end
  end)
  if argument.tail then
    self:convert_tail(argument.tail, argument.tail.outward)
  end
end

return Temporary
