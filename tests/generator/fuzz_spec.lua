-- Damages real specs at random. Whatever comes of it is an error with a place, or files.
local fuzz = require("support.fuzz")
local shell = require("support.shell")
require("support.spec") -- puts the generator on the path
local tenon = require("tenon")

local SOURCE = os.getenv("TENON_SOURCE")
local PIECES = {}
for piece in
  ([[* ** ( ) [] [3] { } , ; ... :3 const void int long char bool float struct union enum
  {N} NULL true false nil 0 -1 out inout default dropped strict was after length max clear missing
  returns failure refresh up down slot field remove size_t n]]):gmatch("%S+")
do
  table.insert(PIECES, piece)
end

local function any(list)
  return list[math.random(#list)]
end

-- Mostly swaps one word for another from the same file, which often still parses.
local function damage(text)
  local words, lines = {}, {}
  for first, word in text:gmatch("()([%w_*]+)") do
    table.insert(words, { first = first, text = word })
  end
  for line in text:gmatch("[^\n]*\n") do
    table.insert(lines, line)
  end
  local victim, choice = any(words), math.random(10)
  local before, after = text:sub(1, victim.first - 1), text:sub(victim.first + #victim.text)
  if choice <= 4 then
    return before .. any(words).text .. after
  elseif choice <= 7 then
    return before .. any(PIECES) .. (choice == 7 and " " .. victim.text or "") .. after
  elseif choice == 8 then
    return before .. after
  end
  local line = table.remove(lines, math.random(#lines))
  if choice == 9 then
    table.insert(lines, math.random(#lines + 1), line)
  end
  return table.concat(lines)
end

for _, origin in ipairs { "tests/generator/sampler", "spec/yaksa_gpudriver", "spec/nccl_net" } do
  it("survives damage to " .. origin, function()
    local folder = shell.scratch()
    finally(function()
      shell.remove(folder)
    end)
    shell.check { "cp", "-r", SOURCE .. "/" .. origin .. "/.", folder }
    os.remove(folder .. "/abi.lock")
    local names, refused = {}, 0
    for name in shell.check { "ls", folder }:gmatch("[^\n]+%.lua") do
      table.insert(names, folder .. "/" .. name)
    end
    local rounds = fuzz(origin:find("^spec") and 20 or 120)
    for round = 1, rounds do
      local path = any(names)
      local original = shell.read(path)
      local damaged = damage(original)
      shell.write(path, damaged)
      local survived, problem = xpcall(function()
        local family, diagnostics = tenon.read(folder)
        refused = refused + (family and 0 or 1)
        assert(
          family and tenon.emit(family) or diagnostics:text():find("^[^\n]*%.lua:%d+: "),
          diagnostics:text()
        )
      end, debug.traceback)
      assert(survived, ("round %d, %s:\n%s\n%s"):format(round, path, damaged, problem))
      shell.write(path, original)
    end
    assert.is_true(refused > 0 and refused < rounds)
  end)
end

it(
  "parses a damaged declaration to one that it can spell and read back, or says why not",
  function()
    local parser, types = require("tenon.c.parser"), require("tenon.c.types")
    local samples = {
      "const volatile unsigned long *const names[3][SIZE + 1]",
      "int (*(*open)(const char *path, void (*log)(int, const char *, ...)))[4];",
      "union { struct { int a : 3, *b; }; enum { X = 1 << 2, Y } c; struct tag *d[2]; } u",
      "result_v{N}_t (*put)(void * /* any */ data, size_t n, bool flags[], long double x)",
    }
    local rounds, parsed = fuzz(10000), 0
    for _ = 1, rounds do
      local text = any(samples)
      for _ = 1, math.random(3) do
        local at = math.random(#text)
        local piece = math.random(20) == 1 and string.char(math.random(0, 255)) or any(PIECES)
        text = ("%s %s %s"):format(text:sub(1, at - 1), piece, text:sub(at + math.random(0, 6)))
      end
      local survived, declared, problem = pcall(parser.declaration, text)
      assert(
        survived and (declared or type(problem) == "string"),
        text .. "\n" .. tostring(declared)
      )
      -- An enum that is written in place is spelt only once it has been resolved.
      if declared and not text:find("enum") then
        parsed = parsed + 1
        local spelt = types.spell_field(declared)
        local again = assert(parser.declaration(spelt), text .. "\n" .. spelt)
        assert.equal(spelt, types.spell_field(again))
      end
    end
    assert.is_true(parsed > rounds // 100 and parsed < rounds)
  end
)
