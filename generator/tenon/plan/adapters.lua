-- Checks the hand-written C of all versions, which ends up in one file.
local lists = require("tenon.lists")
local types = require("tenon.c.types")

local adapters = {}

---@param text string
---@return string
local function line_ends(text)
  return (text:gsub("[^\n]", ""))
end

---Where a comment, a string or a character constant ends; nil if none starts at `first`.
---@param source string
---@param first integer
---@return integer?
local function end_of_text(source, first)
  local mark = source:sub(first, first)
  if mark == "/" then
    local block = select(2, source:find("^/%*.-%*/", first))
    return block or select(2, source:find("^//[^\n]*", first))
  end
  local last = first + 1
  while last <= #source and not source:find("^[\n" .. mark .. "]", last) do
    last = last + (source:sub(last, last) == "\\" and 2 or 1)
  end
  return last
end

---C without its comments, strings and directives, and without what `#if` may leave out. Each line
---stays where it was.
---@param source string
---@return string
local function bare(source)
  local parts, at = {}, 1
  local first = source:find("[/\"']")
  while first do
    local last = end_of_text(source, first)
    if last then
      parts[#parts + 1] = source:sub(at, first - 1) .. " " .. line_ends(source:sub(first, last))
      at = last + 1
    end
    first = source:find("[/\"']", (last or first) + 1)
  end
  local lines, depth, continues = {}, 0, false
  for line in (table.concat(parts) .. source:sub(at) .. "\n"):gmatch("(.-)\n") do
    local directive = line:match("^%s*#%s*(%a*)")
    depth = depth
      + (directive and (directive:find("^if") and 1 or directive == "endif" and -1) or 0)
    lines[#lines + 1] = (directive or continues or depth > 0) and "" or line
    continues = (directive or continues) and line:find("\\$") ~= nil
  end
  return table.concat(lines, "\n")
end

-- What defines a name at file scope, once every pair of braces and parentheses is empty.
local DEFINITIONS = {
  "()([%a_][%w_]*)%s*%(%s*%)%s*{",
  "()%f[%w_](struct%s+[%w_]+)%s*{",
  "()%f[%w_](union%s+[%w_]+)%s*{",
  "()%f[%w_](enum%s+[%w_]+)%s*{",
  "}%s*()([%a_][%w_]*)%s*;",
  "%f[%w_]static%s[^;(){}=]-()([%a_][%w_]*)%s*[=;[]",
  "%f[%w_]TENON_STATE_%s*()([%w_]+)",
}

---@param source string
---@return { name: string, line: integer }[]
local function definitions(source)
  local found, text = {}, bare(source)
  local function add(name, within, at)
    local line = #line_ends(within:sub(1, at)) + 1
    table.insert(found, { name = name:gsub("%s+", " "), line = line })
  end
  for at, values in text:gmatch("()\nenum[%s%w_]*(%b{})") do
    for name in values:gmatch("[{,]%s*([%a_][%w_]*)") do
      add(name, text, at)
    end
  end
  text = text:gsub("TENON_STATE%s*%([^;]-,(%s*[%w_]+%s*)%)", "TENON_STATE_%1")
  for _, pair in ipairs { "%b{}", "%b()" } do
    text = text:gsub(pair, function(inside)
      return inside:sub(1, 1) .. line_ends(inside) .. inside:sub(-1)
    end)
  end
  for _, pattern in ipairs(DEFINITIONS) do
    for at, name in text:gmatch(pattern) do
      add(name, text, at)
    end
  end
  return found
end

---@param family Family
local function check_names(family)
  local owners = {}
  for _, version in ipairs(family.versions) do
    local file = version.adapters or { name = "", text = "" }
    for _, defined in ipairs(definitions(file.text)) do
      local owner = owners[defined.name] or file
      owners[defined.name] = owner
      if owner ~= file then
        family.scope.diagnostics:error(
          { file = version.at.file:gsub("[^/]*$", "", 1) .. file.name, line = defined.line },
          "duplicate '%s': %s defines it too, and all adapters are compiled as one file: rename one",
          defined.name,
          owner.name
        )
      end
    end
  end
end

---One function can serve several slots only if they have one signature.
---@param family Family
local function check_signatures(family)
  local served = {}
  for _, step in ipairs(family.steps) do
    for _, bridge in ipairs(step.bridges) do
      local first = served[bridge.adapter] or bridge.slot
      served[bridge.adapter or bridge] = first
      if
        first ~= bridge.slot and types.identity(first.type) ~= types.identity(bridge.slot.type)
      then
        local stated = step.direction == "up" and bridge.slot or bridge.counterpart
        family.scope.diagnostics:error(
          (stated or bridge.slot.origin.removal).at,
          "'%s' also serves %s as '%s': another signature needs an adapter of another name",
          bridge.adapter,
          first.name,
          types.spell(first.type.to)
        )
      end
    end
  end
end

---The name of the generated function for a slot, by which an adapter can call it.
---@param step Step
---@param slot Member
---@return string
function adapters.step_function(step, slot)
  return ("v%d_on_v%d_%s"):format(step.host.number, step.plugin.number, slot.name)
end

---@param family Family with its steps planned
function adapters.check(family)
  check_names(family)
  check_signatures(family)
end

---@param family Family
---@param name string
---@param at Position
---@param version Version
function adapters.require_function(family, name, at, version)
  for _, other in ipairs(lists.extend({ version }, family.versions)) do
    if other.adapters and other.adapters.text:find("%f[%w_]" .. name .. "%s*%(") then
      return
    end
  end
  family.scope.diagnostics:error(at, "the function '%s' is not in v%d.c", name, version.number)
end

return adapters
