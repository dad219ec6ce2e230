-- For invented families, every value crosses every pair of versions as the spec says. The model
-- here follows the manual, one step at a time, and shares nothing with the generator.
-- TENON_FUZZ_ROUNDS and TENON_FUZZ_SEED make a longer or another run.
local invent = require("generator.invent")
local shell = require("support.shell")
local spec = require("support.spec")

local FAMILIES = tonumber(os.getenv("TENON_FUZZ_ROUNDS")) or 6
local SEED = tonumber(os.getenv("TENON_FUZZ_SEED")) or 1
local VERSIONS, CALLS = 5, 3
local OK, UNSUPPORTED, OUT_OF_RANGE = 0, 1, 2

local function find(list, id)
  for _, item in ipairs(list) do
    if item.id == id then
      return item
    end
  end
end

-- The numbers in a slot's inputs or outputs: each has a key that all versions share, and its C.
local function leaves(version, slot, outputs)
  local found = {}
  local function add(item, key, path)
    if item.kind == "nested" or item.kind:find("struct") then
      local arrow = item.kind == "nested" and "." or "@"
      for _, field in ipairs(item.kind == "nested" and version.inner or version.outer) do
        add(field, key .. "." .. field.id, path .. arrow .. field.name)
      end
    else
      table.insert(found, { id = key, path = path, item = item })
    end
  end
  for _, param in ipairs(slot.params) do
    if (param.kind:find("out") ~= nil) == outputs then
      add(param, tostring(param.id), param.name)
      for _, leaf in ipairs(found) do
        leaf.param = leaf.param or param
      end
    end
  end
  return found
end

-- Carries values to a neighbouring version. `refusals` gains each result that may come of it.
local function cross(values, from, to, to_is_newer, refusals)
  local crossed = {}
  for _, leaf in ipairs(to) do
    local value, type = values[leaf.id], leaf.item.type
    refusals[OUT_OF_RANGE] = value and (value < type[2] or value > type[3])
      or refusals[OUT_OF_RANGE]
    crossed[leaf.id] = value or to_is_newer and leaf.item.stand_in or leaf.item.dropped
  end
  for _, leaf in ipairs(from) do
    if not to_is_newer and not crossed[leaf.id] and leaf.item.strict then
      refusals[UNSUPPORTED] = values[leaf.id] ~= leaf.item.stand_in or refusals[UNSUPPORTED]
    end
  end
  return crossed
end

-- What a call of slot `id` at version `at` comes to. `refusals` is set if it fails.
local function predict(versions, id, at, plugin, inputs, written)
  local here = versions[at]
  local slot = find(here.slots, id)
  if at == plugin then
    return { seen = inputs, outputs = written }
  end
  local next = at + (plugin > at and 1 or -1)
  local there, refusals = versions[next], {}
  local theirs = find(there.slots, id)
  if not theirs then
    local missing, zeros = next > at and slot.removed or slot.missing, {}
    for _, leaf in ipairs(leaves(here, slot, true)) do
      zeros[leaf.id] = 0
    end
    return {
      null = missing == "null",
      outputs = zeros,
      refusals = missing == "unsupported" and { [UNSUPPORTED] = true },
    }
  end
  local passed =
    cross(inputs, leaves(here, slot, false), leaves(there, theirs, false), next > at, refusals)
  local outcome = predict(versions, id, next, plugin, passed, written)
  if refusals[UNSUPPORTED] or refusals[OUT_OF_RANGE] then
    return { null = outcome.null, refusals = refusals }
  elseif not outcome.refusals then
    outcome.outputs = cross(
      outcome.outputs,
      leaves(there, theirs, true),
      leaves(here, slot, true),
      at > next,
      refusals
    )
    outcome.refusals = refusals[OUT_OF_RANGE] and refusals
  end
  return outcome
end

local function random_values(list, daring)
  local values = {}
  for _, leaf in ipairs(list) do
    local type, item = leaf.item.type, leaf.item
    local edges = { type[2], type[3], math.max(type[2], -1), math.min(type[3], 128) }
    local tame = item.strict and item.stand_in or math.random(0, math.min(type[3], 100))
    values[leaf.id] = daring and math.random(3) == 1 and edges[math.random(4)] or tame
    values[leaf.id] = math.min(values[leaf.id], type[3])
  end
  return values
end

local function plugin_source(version, number, say)
  local names = {}
  for i, slot in ipairs(version.slots) do
    names[i] = ("v%d_%s"):format(number, slot.name)
    say("static %s {", invent.prototype(slot):gsub("{N}", number):gsub(slot.name, names[i], 1))
    for _, outputs in ipairs { false, true } do
      for index, leaf in ipairs(leaves(version, slot, outputs)) do
        local path = leaf.path:gsub("@", leaf.param.kind == "struct_value" and "." or "->")
        path = leaf.param.kind == "out" and "*" .. path or path
        say(outputs and "%s = written[%d];" or "seen[%.0s%d] = " .. path .. ";", path, index)
      end
    end
    say("calls++; return OK; }")
  end
  say("static const demo_v%d_t plugin_v%d = {%s};", number, number, table.concat(names, ", "))
end

local function call_source(versions, host, plugin, slot, daring, say)
  local theirs = find(versions[plugin].slots, slot.id)
  local inputs, outputs = leaves(versions[host], slot, false), leaves(versions[host], slot, true)
  local their_outputs = theirs and leaves(versions[plugin], theirs, true) or {}
  local given, written = random_values(inputs, daring), random_values(their_outputs, daring)
  local outcome = predict(versions, slot.id, host, plugin, given, written)
  if outcome.null then
    return say("CHECK(!host->%s);", slot.name)
  end
  local arguments = {}
  say("{")
  for i, param in ipairs(slot.params) do
    local type = param.kind:find("struct") and ("outer_v%d_t"):format(host) or param.type[1]
    say("%s my_%s; memset(&my_%s, 1, sizeof my_%s);", type, param.name, param.name, param.name)
    arguments[i] = ((param.kind == "in" or param.kind == "struct_value") and "my_" or "&my_")
      .. param.name
  end
  for _, leaf in ipairs(inputs) do
    say("my_%s = %dL;", leaf.path:gsub("@", "."), given[leaf.id])
  end
  for index, leaf in ipairs(their_outputs) do
    say("written[%d] = %dL;", index, written[leaf.id])
  end
  local refusals = outcome.refusals or { [OK] = true }
  say("calls = 0; int got = host->%s(%s);", slot.name, table.concat(arguments, ", "))
  say(
    "CHECK((1 << got) & %d);",
    (refusals[OK] and 1 or 0)
      | (refusals[UNSUPPORTED] and 2 or 0)
      | (refusals[OUT_OF_RANGE] and 4 or 0)
  )
  say("CHECK(calls == %d);", outcome.seen and 1 or 0)
  for index, leaf in ipairs(outcome.seen and leaves(versions[plugin], theirs, false) or {}) do
    say("CHECK(seen[%d] == %dL);", index, outcome.seen[leaf.id])
  end
  for _, leaf in ipairs(refusals[OK] and outputs or {}) do
    say("CHECK((long)my_%s == %dL);", leaf.path:gsub("@", "."), outcome.outputs[leaf.id])
  end
  say("}")
end

local function program(versions)
  local lines = {}
  local function say(format, ...)
    table.insert(lines, format:format(...))
  end
  say('#include <stdio.h>\n#include <string.h>\n#include "demo.h"')
  say("static long seen[99], written[99]; static int calls, failures, checks;")
  say(
    'static void check(int holds, int line) { checks++; if (!holds && failures++ < 5) printf("line %%d\\n", line); }'
  )
  say("#define CHECK(holds) check(holds, __LINE__)")
  for number, version in ipairs(versions) do
    plugin_source(version, number, say)
  end
  say("int main(void) { (void)seen; (void)written;")
  for plugin = 1, VERSIONS do
    say(
      "{ tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(demo), %d, &plugin_v%d, NULL);",
      plugin,
      plugin
    )
    for host = 1, VERSIONS do
      say("{ const demo_v%d_t *host = tenon_table(ladder, %d, NULL);", host, host)
      for _, slot in ipairs(versions[host].slots) do
        for call = 1, CALLS do
          call_source(versions, host, plugin, slot, call > 1, say)
        end
      end
      say("}")
    end
    say("tenon_close(ladder); }")
  end
  say("return failures || checks < 500; }")
  return table.concat(lines, "\n")
end

for seed = SEED, SEED + FAMILIES - 1 do
  it("holds for the family of seed " .. seed, function()
    math.randomseed(seed)
    local versions, files = invent.family(VERSIONS)
    local folder = spec.write(files)
    assert.equal("", spec.generate(folder).err, folder)
    shell.write(folder .. "/main.c", program(versions))
    spec.compile(folder, { "gcc", "-c", "main.c" })
    for _, compiler in ipairs { "gcc", "clang" } do
      spec.compile(folder, { compiler, "-std=c11", "main.o", "out/demo_shims.c" })
      local result = shell.run { folder .. "/a.out" }
      assert.equal(
        0,
        result.status,
        ("%s/main.c, with %s:\n%s"):format(folder, compiler, result.out)
      )
    end
    spec.compile(folder, { "gcc", "-fsyntax-only", "out/demo_stub.c" })
    shell.remove(folder)
  end)
end
