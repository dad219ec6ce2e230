-- Turns the header's own macros into constants, where they are values.
local Tokens = require("tenon.c.tokens")
local builtins = require("tenon.c.builtins")
local evaluate = require("tenon.c.evaluate")
local lists = require("tenon.lists")
local parser = require("tenon.c.parser")
local scan = require("tenon.import.scan")

local macros = {}

local MARK = "tenon_next_macro"
local OPERATORS = lists.set { "sizeof", "const", "unsigned", "signed", "NULL" }

---@param text string
---@return boolean
local function is_one_expression(text)
  local balanced = Tokens.parse(text, function(tokens)
    return tokens:take_balanced()
  end)
  return balanced ~= nil and balanced:find("[%w_)\"']$") ~= nil and not text:find('^[^"]*[{[]')
end

---The macros that may be values, each with what the preprocessor makes of it.
---@param compiler Compiler
---@param all Macro[]
---@param own table<string, boolean> by path
---@return { name: string, written: SourceToken[], expanded: SourceToken[] }[]
function macros.expand(compiler, all, own)
  local lines = {}
  local found = lists.map(all, function(macro)
    local text, name = scan.join(macro.body), macro.name:upper()
    local is_guard = text == "1" and (name:find("_H_*$") or name:find("_INCLUDED_*$"))
    local varies = text:find("%f[%w_]__%u+__") or text:find("_Pragma") or text:find("__has_")
    if own[macro.file.path] and is_one_expression(text) and not is_guard and not varies then
      table.insert(lines, ("%s %s\n"):format(MARK, macro.name))
      return { name = macro.name, written = macro.body, expanded = {} }
    end
  end)
  local count, output = 0, found[1] and compiler:preprocess(table.concat(lines)) or ""
  for _, token in ipairs(scan.read(output:sub(output:find(MARK, 1, true) or 1)).tokens) do
    if token.text == MARK then
      count = count + 1
    elseif found[count] then
      table.insert(found[count].expanded, token)
    end
  end
  return found
end

---The tokens as text, if they are a value that needs nothing beyond the draft.
---@param tokens SourceToken[]
---@param names table<string, boolean>
---@param values table<string, any>
---@return string?
local function as_value(tokens, names, values)
  local has_value = false
  for _, token in ipairs(tokens) do
    local text = token.text
    if text:find("^[%a_]") and not (names[text] or builtins[text] or OPERATORS[text]) then
      return nil
    end
    has_value = has_value
      or values[text] ~= nil
      or text == "NULL"
      or text:find("^%.?[%d\"']") ~= nil
  end
  local text = scan.join(tokens)
  return has_value
      and is_one_expression(text)
      and (text:match("^%b()$") and text:sub(2, -2) or text)
    or nil
end

---@param collected Collected
---@param expanded { name: string, written: SourceToken[], expanded: SourceToken[] }[]
function macros.add(collected, expanded)
  local values, names = lists.by_name(collected.constants), collected.names
  for _, enum in ipairs(collected.enums) do
    values = lists.copy(values, lists.by_name(enum.values))
  end
  for _, macro in ipairs(expanded) do
    local name = macro.name
    local text = as_value(macro.written, names, values) or as_value(macro.expanded, names, values)
    if
      text and not (names[name] or builtins[name] or OPERATORS[name] or parser.is_keyword(name))
    then
      local value = evaluate(text, function(other)
        return values[other] and values[other].value
      end)
      names[name], values[name] =
        true, { name = name, text = text:match("^ ?(.-) ?$"), value = value }
      table.insert(collected.constants, values[name])
    end
  end
end

return macros
