-- Checks the C expressions of a spec, so that a wrong name is the spec's error, not the compiler's.
local Tokens = require("tenon.c.tokens")
local lists = require("tenon.lists")
local meanings = require("tenon.plan.meanings")
local parser = require("tenon.c.parser")
local types = require("tenon.c.types")

-- Names from the C library, by pattern, and the header that each needs.
local STANDARD = {
  { "^NULL$" },
  { "^__" },
  { "^FLT_", "<float.h>" },
  { "^DBL_", "<float.h>" },
  { "^[SU]*CHAR_M[AI][XN]$", "<limits.h>" },
  { "^U?SHRT_M[AI][XN]$", "<limits.h>" },
  { "^U?L?LONG_M[AI][XN]$", "<limits.h>" },
  { "^U?INT[%w_]*_M[AI][XN]$", "<limits.h>" },
  { "^SIZE_MAX$" },
  { "^PTRDIFF_M[AI][XN]$" },
  { "^NAN$", "<math.h>" },
  { "^INFINITY$", "<math.h>" },
  { "^E[%u%d]+$", "<errno.h>" },
  { "^std[eio]%l%l?$", "<stdio.h>" },
}

---@class Expression
---@field text string on one line
---@field uses table<string, boolean> the variables in it
---@field constant boolean it names only what the spec declares, and no variable

---@class Expressions
---@field family Family
---@field in_c table<string, boolean> every word of the family's hand-written C
---@field callbacks table<string, Helper> by their types and results
local Expressions = {}
Expressions.__index = Expressions

---@param family Family
---@return Expressions
function Expressions.new(family)
  local sources, in_c = lists.copy(family.verbatim), {}
  for _, version in ipairs(family.versions) do
    sources[#sources + 1] = version.adapters and version.adapters.text
  end
  for word in table.concat(sources, "\n"):gsub("/%*.-%*/", ""):gmatch("[%a_][%w_]*") do
    in_c[word] = true
  end
  return setmetatable({ family = family, in_c = in_c, callbacks = {} }, Expressions)
end

---@param name string
---@return boolean
function Expressions:is_declared(name)
  local scope = self.family.scope
  if parser.is_keyword(name) or scope:find("values", name) or scope:find_type(name) then
    return true
  end
  for _, standard in ipairs(STANDARD) do
    if name:find(standard[1]) then
      self.family.includes[standard[2] or "<stddef.h>"] = true
      return true
    end
  end
  return false
end

---@param name string
---@return boolean
function Expressions:is_global(name)
  -- A macro from a header that the spec includes cannot be known.
  local may_be_macro = name:find("^%u[%u%d_]+$") ~= nil and next(self.family.scope.includes) ~= nil
  return self:is_declared(name) or self.in_c[name] or may_be_macro
end

---Whether a value needs something of the adapters', which only the shims can see.
---@param text string
---@return boolean
function Expressions:needs_adapters(text)
  local verbatim = table.concat(self.family.verbatim, "\n")
  for _, token in ipairs(Tokens.free_names(text)) do
    local name = token.text
    local is_public = self:is_declared(name) or verbatim:find("%f[%w_]" .. name .. "%f[^%w_]")
    local may_be_macro = not name:find("%l") and next(self.family.scope.includes)
    if self.in_c[name] and not (is_public or may_be_macro) then
      return true
    end
  end
  return false
end

---Whether C would refuse a literal as a value of `type`. An array takes that of each element.
---@param text string
---@param type CType
---@return boolean
local function is_misfit(text, type)
  local class, element = types.class(type), types.strip(type).of
  local is_number = text:find("^%-? ?%d[%w.]*$") ~= nil or text == "true"
  if element then
    return not text:find('^"') and is_misfit(text, element)
  elseif class == "pointer" or class == "struct" then
    return is_number and text ~= "0" or class == "struct" and text == "NULL"
  end
  return (types.is_integer(type) or class == "float") and (text == "NULL" or text:find('^"') ~= nil)
end

---Whether a constant would lose bits in an integer type. -1 is the usual way to write all ones.
---@param value? integer
---@param type CType
---@return boolean
local function overflows(value, type)
  local bits = types.class(type) == "integer" and 8 * types.strip(type).entity.size or 64
  return value ~= nil and bits < 64 and (value >= 1 << bits or value < -(1 << bits - 1))
end

---The value `do_nothing`: a callback that returns at once, with `ok` or with what is in parentheses.
---@param text string
---@param site Site
---@param type? CType
---@return Expression?
function Expressions:idle_callback(text, site, type)
  local rest = not self.in_c.do_nothing and text:match("^%s*do_nothing%s*(.-)%s*$")
  local given = rest and rest:match("^%((.+)%)$")
  if rest ~= "" and not given then
    return nil
  end
  local family, target = self.family, type and types.pointee(type)
  target = target and types.class(target) == "function" and types.strip(target) or nil
  local is_void = target and types.class(target.returns) == "void"
  local result = family.result
  local is_usual = target
    and result
    and types.identity(target.returns) == types.identity(result.type)
  local problem = not target
      and "do_nothing is a callback, and no pointer to a function is wanted here"
    or is_void and given and "this callback returns nothing, so do_nothing takes no value"
    or not (is_void or is_usual or given)
      and 'say what the callback returns, as in "do_nothing(0)"'
  if problem or not target then
    family.scope.diagnostics:error(site.at, "%s", problem)
    return { text = "0", uses = {}, constant = true }
  end
  local returns = given and self:check(given, {}, site, "do_nothing", target.returns).text
    or not is_void and result and result.ok
    or nil
  local key = types.identity(target) .. (returns or "")
  self.callbacks[key] = self.callbacks[key]
    or meanings.share(family, {
      kind = "callback",
      name = ("do_nothing_%d"):format(#lists.keys(self.callbacks) + 1),
      type = target,
      returns = returns,
    })
  return { text = self.callbacks[key].name, uses = {}, constant = true }
end

---@param text string
---@param variables table<string, any> those in reach, by name
---@param site Site
---@param what string the attribute, for messages
---@param type? CType what it has to be a value of
---@return Expression
function Expressions:check(text, variables, site, what, type)
  local callback = self:idle_callback(text, site, type)
  if callback then
    return callback
  end
  local scope = self.family.scope
  local diagnostics, uses, constant = scope.diagnostics, {}, true
  local line, problem = Tokens.parse(types.at_version(text, site.version), function(tokens)
    for i, token in ipairs(tokens.list) do
      if tokens:is_free_name(i) then
        constant = constant and not variables[token.text] and self:is_declared(token.text)
        if variables[token.text] then
          uses[token.text] = true
        elseif tokens.list[i + 1].text ~= "(" and not self:is_global(token.text) then
          local known = lists.copy(self.family.scope.values, variables)
          local message = "%s uses '%s', which is no parameter or constant here%s"
          diagnostics:error(
            site.at,
            message,
            what,
            token.text,
            diagnostics:suggest(token.text, known)
          )
        end
      end
    end
    local balanced = tokens:take_balanced()
    if not balanced:find("[%w_)%]}\"']$") then
      tokens:unexpected("a value")
    end
    return balanced
  end)
  if not line then
    diagnostics:error(site.at, "%s is not one C expression: %s", what, problem)
  elseif type and (is_misfit(line, type) or overflows(scope:evaluate(line), type)) then
    diagnostics:error(site.at, "%s is %s, which is no '%s'", what, line, types.spell(type))
  end
  return { text = line or "0", uses = uses, constant = constant }
end

return Expressions
