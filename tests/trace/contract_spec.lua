local shell = require("support.shell")

local function generate(contract)
  local folder = shell.scratch()
  shell.check { "cp", "-r", os.getenv("TENON_SOURCE") .. "/tests/trace/probe", folder }
  shell.write(folder .. "/probe/contract.lua", "-- The fault is on the next line.\n" .. contract)
  local result =
    shell.run { os.getenv("TENON_GEN"), "generate", "probe", "-o", "out", cwd = folder }
  shell.remove(folder)
  return result
end

local too_many = {}
for i = 1, 33 do
  too_many[i] = ('handle "kind %d" { "ticket" }'):format(i)
end

describe("contract.lua refuses", function()
  for _, case in ipairs {
    { 'hndle "x" { "ticket" }', "did you mean 'handle'" },
    { 'call "qeury"', "no version has a slot 'qeury' that can be wrapped; did you mean 'query'?" },
    { 'call "print"', "no version has a slot 'print' that can be wrapped" },
    { 'call "query" poll "query"', "duplicate poll 'query'" },
    { 'call "sum" { bytes = "cuont" }', "not a parameter of sum; did you mean 'count'?" },
    { 'call "sum" { bytes = "unknown" }', "bytes names 'unknown' of sum, which is not an integer" },
    { 'call "sum" { bytes = "count", sends = "total" }', "give only one of bytes, sends and" },
    { 'call "sum" { retry = "count" }', "which is not an output of one integer or pointer" },
    { 'poll "sum" { done = "total", busy = "1" }', "give either done or busy" },
    { 'poll "query" { busy = "PROBE_BSY" }', "busy = 'PROBE_BSY'" },
    { 'poll "progress" { busy = "1" }', "busy needs progress to return an integer or a pointer" },
    { 'call "sum" { offers = { count = "8" } }', "which is not a pointer" },
    { 'call "sum" { joins = { device = "0" } }', "joins takes one buffer, of 1 to 4096 bytes" },
    { 'call "subscribe" { callbacks = { events = "int" } }', "'int' is not a struct" },
    {
      'call "subscribe" { callbacks = { events = "probe_point_t" } }',
      "holds no function pointer",
    },
    { 'call "submit" { callbacks = { size = "probe_events_t" } }', "not an input pointer" },
    { 'handle "x"', "list the parameters or the type that are a x" },
    { 'handle "a\\"b" { "ticket" }', "has only letters, digits and spaces" },
    { 'handle "x" { "tikcet" }', "names no parameter and no type; did you mean 'ticket'?" },
    { 'handle "x" { "factor" }', "'factor' of scale cannot be a handle" },
    { 'handle "x" { "ticket", closed_by = { "sum" } }', "closed_by names sum, which takes no x" },
    {
      'handle "x" { "total" } handle "y" { "total" }',
      "cannot create 'total' as both a x and a y",
    },
    {
      'handle "x" { "words", closed_by = { "clash" } } handle "y" { "next", closed_by = { "clash" } }',
      "clash closes 2 things",
    },
    { table.concat(too_many, " "), "over the limit of 32 kinds" },
    { 'show { "lable" }', "names no parameter and no type; did you mean 'label'?" },
    { 'communicator "sum"', "sum has to create a handle, which stands for the communicator" },
    { 'handle "q" { "queue" } collective "enqueue"', "a collective needs `operation`" },
    {
      'handle "q" { "queue" } collective "enqueue" { within = "queue.x" }',
      "which is no struct that enqueue is given",
    },
    {
      'handle "q" { "queue" } collective "enqueue" { operation = "queue" }',
      "operation names 'queue', which is no string or integer",
    },
    { 'results { "PROBE_KO" }', "not an integer constant; did you mean 'PROBE_OK'?" },
  } do
    it(case[2], function()
      local result = generate(case[1])
      assert.equal(1, result.status)
      assert.matches("^probe/contract.lua:2: ", result.err)
      assert.matches(case[2], result.err, 1, true)
    end)
  end
end)

it("a description's text has the numbers of the runtime's enums", function()
  require("support.spec")
  local emit, lines = require("tenon.emit.description"), { '#include "description.h"' }
  for numbers, format in pairs {
    [emit.FORMS] = "%d",
    [emit.ROLE_BITS] = "1 << %d",
    [emit.TRAIT_BITS] = "1 << %d",
  } do
    for name, number in pairs(numbers) do
      table.insert(
        lines,
        ('_Static_assert(TENON_%s == %s, "");'):format(name, format:format(number))
      )
    end
  end
  local folder, runtime = shell.scratch(), os.getenv("TENON_SOURCE") .. "/runtime/layer"
  shell.write(folder .. "/numbers.c", table.concat(lines, "\n"))
  shell.check { "cc", "-fsyntax-only", "-I", runtime, folder .. "/numbers.c" }
  shell.remove(folder)
end)
