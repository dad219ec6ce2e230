-- Writes <family>_callers.h, which suites are written against. runtime/module/caller.h has the rest.
local callers = require("tenon.module.callers")
local description = require("tenon.description")
local layout = require("tenon.c.layout")
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")

---Declares `name` so that it takes whatever a parameter of this type takes in any version.
---@param type CType
---@param name? string
---@return string
local function spell_loosely(type, name)
  if types.pointee(type) and description.struct_behind(type) then
    return "const void *" .. (name or "")
  elseif callers.sort(type) == "number" then
    return (types.is_integer(type) and "int64_t" or "double") .. (name and " " .. name or "")
  end
  return types.spell(types.unqualified(type), name)
end

---@param argument CallerArgument
---@return string
local function unset(argument)
  return ("(%s)TENON_UNSET"):format(spell_loosely(argument.type))
end

---@param argument CallerArgument
---@return string
local function given(argument)
  return "tenon_given." .. argument.names[1]
end

---@param argument CallerArgument
---@return string condition
local function is_given(argument)
  local value = given(argument)
  return argument.is_optional and ("%s != %s"):format(value, unset(argument)) or value
end

---@param out Writer
---@param caller Caller
local function write_arguments(out, caller)
  out:open("typedef struct {")
  out:line("char tenon_none;")
  local unsets = { ".tenon_none = 0" }
  for _, argument in ipairs(caller.arguments) do
    local members = lists.map(argument.names, function(name)
      return spell_loosely(argument.type, name) .. ";"
    end)
    out:line(members[2] and "union { %s };" or "%s", table.concat(members, " "))
    unsets[#unsets + 1] = argument.is_optional
        and (".%s = %s"):format(argument.names[1], unset(argument))
      or nil
  end
  out:close(("} tenon_arguments_of_%s;"):format(caller.name))
  out:macro("TENON_UNSET_IN_" .. caller.name, { table.concat(unsets, ", \\\n    ") })
end

---Sets one case's variables, each of which has the name and type of a parameter.
---@class Locals
---@field family Family
---@field out Writer
---@field declared table<string, boolean>
---@field afterwards string[] statements that pass outputs back
local Locals = {}
Locals.__index = Locals

---@param argument CallerArgument
---@param param Parameter
---@return string?
function Locals:default(argument, param)
  local default = argument.default
  if not default or not callers.can_evaluate(self.family, default.text, self.declared) then
    return nil
  end
  local is_same = types.identity(default.type) == types.identity(param.type)
  return (is_same or callers.sort(param.type) == "number") and default.text or nil
end

---@param param Parameter
---@return string
function Locals:count(param)
  local is_known = param.length and callers.can_evaluate(self.family, param.length, self.declared)
  return is_known and ("(size_t)(%s)"):format(param.length) or "1"
end

---@param param Parameter
---@return string
function Locals:scratch(param)
  local size = ("%s * sizeof *%s"):format(self:count(param), param.name):gsub("^1 %* ", "")
  return ('tenon_scratch(%s, "`%s`")'):format(size, param.name)
end

---A parameter that takes what was given as it is, or the first element of that.
---@param argument CallerArgument
---@param param Parameter
function Locals:plain(argument, param)
  local type, sort = types.unqualified(param.type), callers.sort(param.type)
  local needs_cast = (sort == "pointer" or sort == "number")
    and types.spell(type) ~= spell_loosely(argument.type)
  local cast = needs_cast and ("(%s)"):format(types.spell(type)) or ""
  local value, array = cast .. given(argument), argument.array
  array = callers.holds(argument.type, param.type) and argument or array
  if array then
    local first = ("(%s)*(%s)%s"):format(types.spell(type), types.spell(array.type), given(array))
    value = array == argument and first
      or ("%s\n    ? %s : %s"):format(is_given(array), first, value)
  elseif argument.is_optional then
    local target = types.pointee(type)
    local is_output = param.flow == "out" and target and (layout.of(target) or 0) > 0
    local default = param.flow ~= "out" and self:default(argument, param)
    local otherwise = is_output and self:scratch(param)
      or default and ("(%s)(%s)"):format(types.spell(type), default)
      or "0"
    value = ("%s\n    ? %s : %s"):format(is_given(argument), value, otherwise)
  end
  self.out:line("%s = %s;", types.spell(type, param.name), value)
end

---@param param Parameter
---@param statement string
---@return string
function Locals:each_element(param, statement)
  local loop = "for (size_t tenon_i = 0; tenon_i < %s; tenon_i++)\n    %s;"
  return loop:format(self:count(param), statement)
end

---An array or an output whose elements may have to be converted, or made of a scalar or a default.
---@param argument CallerArgument
---@param param Parameter
---@param element CType
function Locals:elements(argument, param, element)
  local out, name, spelt = self.out, param.name, types.spell(element)
  local source = types.pointee(argument.type) --[[@as CType]]
  local own = ("((%s)%s)[tenon_i]"):format(types.spell { kind = "pointer", to = element }, name)
  local default = argument.scalar and given(argument.scalar) or self:default(argument, param)
  if default and (default:find("^&") or default == "NULL" and not types.pointee(element)) then
    default = nil
  end
  local function fill(value)
    out:line("%s = %s;", name, self:scratch(param))
    out:line(self:each_element(param, ("%s = (%s)(%s)"):format(own, spelt, value)))
  end

  out:line("%s = NULL;", types.spell(types.unqualified(param.type), name))
  local is_present = given(argument)
    .. (argument.is_optional and " && " .. is_given(argument) or "")
  out:open("if (%s) {", is_present)
  if types.identity(source, true) == types.identity(element, true) then
    out:line("%s = (%s)%s;", name, types.spell(types.unqualified(param.type)), given(argument))
  else
    fill(given(argument) .. "[tenon_i]")
    if param.flow ~= "in" and not types.strip(source).const then
      local back = self:each_element(param, ("%s[tenon_i] = %s"):format(given(argument), own))
      table.insert(
        self.afterwards,
        ("if (%s)\n    %s"):format(is_present, (back:gsub("\n", "\n    ")))
      )
    end
  end
  if default or param.flow == "out" then
    out:close(false)
    out:open(argument.is_optional and ("} else if (%s) {"):format(given(argument)) or "} else {")
    fill(param.flow ~= "out" and default or "0")
  end
  out:close()
end

---The type of the elements, if a parameter cannot simply be given its argument.
---@param argument CallerArgument
---@param param Parameter
---@return CType?
local function elements_of(argument, param)
  local element, source = types.pointee(param.type), types.pointee(argument.type)
  if not element or not source then
    return nil
  end
  local sort = callers.sort(element)
  if (sort ~= "number" and sort ~= "pointer") or sort ~= callers.sort(source) then
    return nil
  end
  local differs = sort == "number" and types.identity(element, true) ~= types.identity(source, true)
  local is_made = param.length
    and (argument.scalar or argument.default)
    and not description.struct_behind(argument.type)
  return (differs or is_made) and types.unqualified(types.strip(element)) or nil
end

---Lengths and defaults may refer to other parameters, so the simplest come first.
---@param caller Caller
---@param slot Member
function Locals:declare(caller, slot)
  for rank = 1, 3 do
    for _, param in ipairs(slot.params) do
      local argument = caller.argument_of[param]
      local element = elements_of(argument, param)
      local is_array = element or param.length and argument.is_optional
      if rank == (is_array and 3 or argument.is_optional and 2 or 1) then
        self[element and "elements" or "plain"](self, argument, param, element)
        self.declared[param.name] = true
      end
    end
  end
end

---@param slot Member
---@return string[]
local function announced(slot)
  local arguments = lists.map(slot.params, function(param)
    local entity = types.strip(param.type).entity
    local kind = types.class(param.type) == "pointer" and "ADDRESS"
      or types.is_integer(param.type) and (entity.signed == false and "UNSIGNED" or "SIGNED")
    return kind and ("TENON_ARGUMENT(%s, %s)"):format(kind, param.name) or nil
  end)
  return lists.extend(arguments, { "{0}" })
end

---@param out Writer
---@param family Family
---@param caller Caller
---@param case CallerCase
---@param returns? CType the caller's
local function write_case(out, family, caller, case, returns)
  local slot = case.slot
  local labels = lists.map(case.versions, function(version)
    return ("case %d:"):format(version.number)
  end)
  out:open("%s {", table.concat(labels, " "))
  local locals =
    setmetatable({ family = family, out = out, declared = {}, afterwards = {} }, Locals)
  locals:declare(caller, slot)
  out:list("const tenon_argument_t tenon_arguments[] = {", announced(slot), "};")
  local table_type = types.struct_name(case.versions[1].table)
  out:line("typedef __typeof__(((%s *)0)->%s) tenon_own_t;", table_type, slot.name)
  out:line(
    'tenon_own_t tenon_own = (tenon_own_t)tenon_begin_call("%s", tenon_arguments);',
    slot.name
  )

  local has_value = returns and callers.sort(slot.returns) == callers.sort(returns)
  local is_pointer = has_value and types.pointee(slot.returns)
  local cast = returns and is_pointer and ("(%s)"):format(spell_loosely(returns)) or ""
  local names = lists.map(slot.params, function(param)
    return param.name
  end)
  out:list((has_value and "tenon_result = " or "") .. cast .. "tenon_own(", names, ");")
  for _, statement in ipairs(locals.afterwards) do
    out:line(statement)
  end
  local call = family.contract.calls[slot]
  local ok = has_value and call and call.has_result and family.result.ok
  out:line("tenon_end_call(%s);", ok and ("tenon_result == (int64_t)(%s)"):format(ok) or "true")
  out:line("break;")
  out:close()
end

---@param out Writer
---@param family Family
---@param caller Caller
local function write_call(out, family, caller)
  local returns = lists.map(caller.cases, function(case)
    return types.class(case.slot.returns) ~= "void" and case.slot.returns or nil
  end)[1]
  local head = ("tenon_call_%s(tenon_arguments_of_%s tenon_given)"):format(caller.name, caller.name)
  out:line("static inline %s", returns and spell_loosely(returns, head) or "void " .. head)
  out:open("{")
  out:line("(void)tenon_given;")
  if returns then
    out:line("%s = {0};", spell_loosely(returns, "tenon_result"))
  end
  out:line("switch (tenon_callee_version()) {")
  for _, case in ipairs(caller.cases) do
    write_case(out, family, caller, case, returns)
  end
  out:line('default:\n    tenon_no_slot("%s");\n}', caller.name)
  if returns then
    out:line("return tenon_result;")
  end
  out:close()
end

---Defines `name` as the value that goes with the plugin's version.
---@param out Writer
---@param family Family
---@param name string
---@param type string
---@param value_at fun(version: Version): string
local function write_by_version(out, family, name, type, value_at)
  local values = lists.map(family.versions, value_at)
  if #lists.keys(lists.set(values)) == 1 then
    return out:line("#define %s %s", name, values[1])
  end
  local lookup = "((%s[]){%s})[tenon_callee_version() - %d]"
  out:macro(name, { lookup:format(type, table.concat(values, ", "), family.versions[1].number) })
end

---@param out Writer
---@param described Description
---@param caller Caller
local function write_lookups(out, described, caller)
  local family = described.family
  write_by_version(out, family, "TENON_NAME_OF_" .. caller.name, "const char *", function(version)
    return text.c_string(caller.slots[version] and caller.slots[version].name)
  end)
  for _, argument in ipairs(caller.arguments) do
    for _, name in ipairs(description.struct_behind(argument.type) and argument.names or {}) do
      local macro = ("TENON_TYPE_OF_%s_%s"):format(caller.name, name)
      write_by_version(out, family, macro, "int", function(version)
        local found =
          lists.map(caller.slots[version] and caller.slots[version].params or {}, function(param)
            return caller.argument_of[param] == argument and description.struct_behind(param.type)
              or nil
          end)[1]
        return tostring(found and described.types:of(found).number or -1)
      end)
    end
  end
end

---@param family Family
---@return string
return function(family)
  local out, described = text.writer(), description.of(family)
  out:banner(
    family,
    "For a suite of `tenon check`: calls any version's slots, with arguments by name."
  )
  out:line("#ifndef TENON_CALLERS_H_\n#define TENON_CALLERS_H_")
  out:blank()
  out:line('#include "%s.h"\n#include "runtime/module/caller.h"', family.name)
  for _, include in ipairs(lists.keys(family.includes)) do
    out:line("#include %s", include)
  end
  out:blank()
  for _, fact in ipairs(family.contract.facts) do
    write_by_version(out, family, "TENON_FACT_" .. fact.name, "int64_t", function(version)
      return tostring(fact.values[version])
    end)
  end
  for _, caller in ipairs(callers.of(family)) do
    out:blank()
    write_arguments(out, caller)
    write_lookups(out, described, caller)
    out:blank()
    write_call(out, family, caller)
  end
  out:blank()
  out:line("#endif")
  return out:text()
end
