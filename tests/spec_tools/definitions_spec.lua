-- Holds the definitions for editors to the language as tenon-gen reads it.
local Workshop = require("spec_tools.workshop")
local json = require("dkjson")
local shell = require("support.shell")
require("support.spec")
local Diagnostics, lists = require("tenon.diagnostics"), require("tenon.lists")

local WORDS = lists.copy(require("tenon.language"), require("tenon.contract").words)
local DEFINITIONS = Workshop.source .. "/generator/definitions"

-- The attributes of each word that the definitions have, in order.
local function defined()
  local text = shell.read(DEFINITIONS .. "/spec.lua") .. shell.read(DEFINITIONS .. "/contract.lua")
  local classes, words = {}, {}
  for name, parent, body in text:gmatch("@class ([%w.]+):? ?([%w.]*)(.-\n)\n") do
    classes[name] = lists.copy(classes[parent] or {})
    for field in body:gmatch("@field ([%a_]+)") do
      classes[name][field] = true
    end
  end
  for last_annotation, word in text:gmatch("([^\n]*)\nfunction (%a+)") do
    words[word] = lists.keys(classes[last_annotation:match("tenon%.%a+")])
  end
  return words
end

describe("the definitions for lua-language-server", function()
  local shop
  before_each(function()
    shop = Workshop.new()
  end)
  after_each(function()
    shop:remove()
  end)

  -- The warnings for each file in the shop, by its name and then by line.
  local function warnings()
    shop:write(".luarc.json", json.encode { ["workspace.library"] = { DEFINITIONS } })
    local own = shell.scratch()
    -- stylua: ignore
    shop:run {
      "lua-language-server", "--check=.", "--checklevel=Warning", "--check_format=json",
      "--logpath=" .. own, "--metapath=" .. own,
    }
    local found, report = {}, json.decode(shell.read(own .. "/check.json"))
    shell.remove(own)
    for uri, list in pairs(report) do
      local name = uri:match("tenon%%20test%.%w+/(.*)"):gsub("^%./", "")
      found[name] = {}
      for _, warning in ipairs(list) do
        found[name][warning.range.start.line + 1] = warning.message
      end
    end
    return found
  end

  it("have every word and attribute, and no other", function()
    local expected = {}
    for word, description in pairs(WORDS) do
      expected[word] = lists.keys(description.attributes)
    end
    assert.same(expected, defined())
  end)

  it("flag a wrong spec, and none of ours", function()
    shop:check { "cp", "-r", Workshop.source .. "/spec", "spec" }
    local wrong = {
      'slto "int f(void)"',
      'slot "int f(void)" { missing = "nul" }',
      'slot "int f(int *n)" { out = { 1 } }',
      'slot "int f(int n)" { default = { n = 0 } }',
      'family "f" { symbol = "f" }',
      'struct "s" { "int n" }',
      'enum "e" { 1 }',
    }
    shop:write("wrong.lua", table.concat(wrong, "\n"))
    local found = warnings()
    assert.same({ "wrong.lua" }, lists.keys(found))
    for line, text in ipairs(wrong) do
      assert.is_string(found["wrong.lua"][line], text)
    end
  end)

  it("take the kinds of value that tenon-gen takes, and flag the others", function()
    local samples = { '"succeed"', "true", "false", "3", '{ "name" }', '{ name = "0" }' }
    local lines, valid = { "---@diagnostic disable: missing-fields" }, { true }
    for word, description in pairs(WORDS) do
      for attribute, shape in pairs(description.attributes) do
        local head = description.bare and word or word .. ' "name"'
        local takes_a_table = shape({}, Diagnostics.new()) ~= nil
        for _, sample in ipairs(samples) do
          local is_valid = shape(load("return " .. sample)(), Diagnostics.new()) ~= nil
          -- The server does not tell one kind of table from another.
          if is_valid or not (takes_a_table and sample:find("{")) then
            table.insert(lines, ("%s { %s = %s }"):format(head, attribute, sample))
            valid[#lines] = is_valid
          end
        end
      end
    end
    shop:write("all.lua", table.concat(lines, "\n"))
    local flagged, disagreements = warnings()["all.lua"], {}
    for line, text in ipairs(lines) do
      disagreements[#disagreements + 1] = valid[line] == (flagged[line] ~= nil) and text or nil
    end
    assert.same({}, disagreements)
  end)
end)
