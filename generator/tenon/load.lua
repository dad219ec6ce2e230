-- Reads a family's folder into declarations.
local contract = require("tenon.contract")
local files = require("tenon.files")
local language = require("tenon.language")
local lists = require("tenon.lists")
local near_miss = require("tenon.near_miss")
local sandbox = require("tenon.sandbox")

local MOST_VERSIONS = 256

---@class SpecFile
---@field path string
---@field declarations Declaration[]

---@class VersionFile: SpecFile
---@field number integer
---@field adapters? { name: string, text: string }

---@class Spec
---@field folder string
---@field inputs string[]
---@field family SpecFile
---@field versions VersionFile[] oldest first
---@field contract? SpecFile

---The version numbers that the folder has a file for, in order.
---@param folder string
---@param names string[]
---@param diagnostics Diagnostics
---@return integer[]
local function version_numbers(folder, names, diagnostics)
  local numbers = {}
  for _, name in ipairs(names) do
    local digits = name:match("^v(%d%d?%d?%d?%d?%d?)%.lua$")
    if digits and not digits:find("^0.") then
      table.insert(numbers, tonumber(digits))
    end
  end
  table.sort(numbers)
  for i = 2, #numbers do
    if numbers[i] ~= numbers[i - 1] + 1 then
      diagnostics:error(
        { file = ("%s/v%d.lua"):format(folder, numbers[i]), line = 1 },
        "a gap in the version numbers: v%d.lua is missing",
        numbers[i - 1] + 1
      )
    end
  end
  if #numbers == 0 then
    diagnostics:error({ file = folder }, "there is no version: add v1.lua")
  elseif #numbers > MOST_VERSIONS then
    diagnostics:error({ file = folder }, "over the limit of %d versions", MOST_VERSIONS)
    return {}
  end
  return numbers
end

---@param folder string
---@param diagnostics Diagnostics
---@return Spec? spec nil if so much is missing that further errors would only mislead
return function(folder, diagnostics)
  folder = folder:gsub("(.)/+$", "%1")
  local names, problem = files.list(folder)
  if not names then
    diagnostics:error({ file = folder }, "cannot read the spec folder: %s", problem)
    return nil
  end
  local inputs, present, whole = { folder }, lists.set(names), true

  local function read(name)
    local path = folder .. "/" .. name
    local text, why = files.read_text(path)
    if not text then
      diagnostics:error({ file = path, line = present[name] and 1 or nil }, "%s", why)
      whole = false
    end
    table.insert(inputs, path)
    return text or "", path
  end
  local function run(name, words)
    local text, path = read(name)
    local declarations = sandbox.read(path, text, words, diagnostics)
    whole = whole and declarations ~= nil
    for _, declaration in ipairs(declarations or {}) do
      if declaration.word == "todo" then
        diagnostics:error(declaration.at, "to do: %s", declaration.text)
      end
    end
    return { path = path, declarations = declarations }
  end

  for _, name in ipairs(names) do
    local mistake = not files.is_folder(folder .. "/" .. name) and near_miss(name, present)
    if mistake then
      diagnostics:error({ file = folder .. "/" .. name, line = 1 }, "%s", mistake)
    end
  end
  local spec = { folder = folder, inputs = inputs, versions = {} }
  spec.family = run("family.lua", language)
  for i, number in ipairs(version_numbers(folder, names, diagnostics)) do
    local version = run(("v%d.lua"):format(number), language)
    local adapters = ("v%d.c"):format(number)
    version.number = number
    version.adapters = present[adapters] and { name = adapters, text = read(adapters) } or nil
    spec.versions[i] = version
    whole = whole and number == spec.versions[1].number + i - 1
  end
  spec.contract = present["contract.lua"] and run("contract.lua", contract.words) or nil
  return whole and #spec.versions > 0 and spec or nil
end
