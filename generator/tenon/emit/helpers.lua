-- Writes the small functions that steps share: tests of values, mappings, and idle callbacks.
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")

local writers = {}

---@param out Writer
---@param helper Helper
function writers.test(out, helper)
  out:line("__attribute__((unused)) static bool %s(int64_t value)", helper.name)
  out:open("{")
  if helper.values[1] then
    out:line("switch (value) {")
    for _, constant in ipairs(helper.values) do
      out:line("case %s:", constant.name)
    end
    out:line("    return true;\ndefault:\n    return false;\n}")
  else
    out:line("return false;")
  end
  out:close()
end

---Returns the number of the string `value`, if it is one of these. A switch on the first byte in
---which they differ spares most of the comparisons.
---@param out Writer
---@param cases { from: MappedValue, to: MappedValue }[]
---@param known integer how many bytes they are known to share with it
local function write_search(out, cases, known)
  if #cases <= 3 then
    for _, case in ipairs(cases) do
      out:line(
        "if (TENON_IS_TEXT(value, %s))\n    return %s;",
        text.c_string(case.from.text),
        case.to.text
      )
    end
    return
  end
  local shared, groups = known - 1, {}
  while #lists.keys(groups) < 2 do
    shared, groups = shared + 1, {}
    for _, case in ipairs(cases) do
      local byte = case.from.text:sub(shared + 1, shared + 1)
      groups[byte] = lists.extend(groups[byte] or {}, { case })
    end
  end
  local byte = ("(unsigned char)value[%d]"):format(shared)
  if shared > known then
    local prefix = text.c_string(cases[1].from.text:sub(1, shared))
    byte = ("tenon_starts_with(value, %s, %d) ? %s : -1"):format(prefix, shared, byte)
  end
  out:line("switch (%s) {", byte)
  for _, key in ipairs(lists.keys(groups)) do
    out:open("case %s:", key:find("^[%w_]$") and "'" .. key .. "'" or key:byte() or 0)
    write_search(out, groups[key], shared + 1)
    out:line("break;")
    out:close(false)
  end
  out:line("default:\n    break;\n}")
end

local MAPPED_TYPES = { number = "int64_t ", string = "const char *" }

---@param out Writer
---@param helper Helper
function writers.mapping(out, helper)
  local function result(value)
    return helper.to == "string" and text.c_string(value) or value or "TENON_NO_NUMBER"
  end
  out:line(
    "__attribute__((unused)) static inline %s%s(%svalue)",
    MAPPED_TYPES[helper.to],
    helper.name,
    MAPPED_TYPES[helper.from]
  )
  out:open("{")
  if helper.from == "number" then
    out:line("switch (value) {")
    for _, case in ipairs(helper.cases) do
      out:line("case %s:\n    return %s;", case.from.text, result(case.to.text))
    end
    out:line("default:\n    return %s;\n}", result(helper.otherwise))
  else
    out:line("if (!value)\n    return %s;", result(helper.otherwise))
    write_search(out, helper.cases, 0)
    out:line("return %s;", result(helper.otherwise))
  end
  out:close()
end

---@param out Writer
---@param helper Helper
function writers.callback(out, helper)
  local type = helper.type --[[@as CType]]
  local params = lists.map(type.params, lists.copy)
  local fresh = text.namer(lists.map(params, function(param)
    return param.name
  end))
  for i, param in ipairs(params) do
    param.name = param.name or fresh("arg" .. i)
  end
  local spelt = types.spell_params(lists.copy(type, { params = params }))
  out:signature("__attribute__((unused)) static ", type.returns, helper.name, spelt)
  out:line(helper.returns and "{\n    return %s;\n}" or "{\n}", helper.returns)
end

---@param out Writer
---@param family Family
return function(out, family)
  for _, helper in ipairs(family.helpers) do
    out:blank()
    writers[helper.kind](out, helper)
  end
end
