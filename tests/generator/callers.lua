-- Writes the program for headers_spec.lua: a host and a plugin of each release of an invented
-- library. They are compiled against the library's own headers, and know nothing of the spec.
local library = require("generator.library")

local PRELUDE = [[
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "lib.h"
#define CHECK(holds) ((holds) ? (void)0 : (printf("line %d: %s\n", __LINE__, #holds), exit(1)))
static int calls, failing;
static const void *held;
]]

-- Both headers go into one file, so each gets a prefix of its own.
local function own(text, version)
  return (text:gsub("%f[%w_]lib_", "r" .. version .. "_"):gsub("LIB_", "R" .. version .. "_"))
end

local function has(slot, version, field)
  for _, other in ipairs(slot.fields[version]) do
    if other.name == field.name then
      return true
    end
  end
  return false
end

-- Calls `visit` with each number that `p` leads to at a version, and what it holds at first.
local function each_number(slot, version, say, visit)
  say("for (int i = 0; i < %d; i++) {", slot.shape == "array" and slot.elements or 1)
  for _, field in ipairs(slot.fields and slot.fields[version] or {}) do
    if field == slot.tail then
      say("for (int j = 0; j < %d; j++)", slot.elements)
      local place = "((%s *)((uintptr_t)p + offsetof(%s, %s)))[j]"
      visit(place:format(field.type, library.element(slot, version), field.name), "j + 1", field)
    elseif field == slot.own_size then
      visit("p[i]." .. field.name, "sizeof *p", field)
    else
      visit("p[i]." .. field.name, field.value .. " + i", field)
    end
  end
  if slot.integers then
    visit("p[i]", "i + 1")
  end
  say("}")
end

local function is_fixed(slot, field)
  return field and (field == slot.own_size or field == slot.counter)
end

local function is_written(slot)
  return slot.use == "out" or slot.use == "inout"
end

-- The plugin takes 1 from each number, so that some outputs are zero.
local function write_plugin(slot, version, say)
  local element = library.element(slot, version)
  say("static void read_%s_v%d(const %s *p) {", slot.name, version, element)
  each_number(slot, version, say, function(place, value, field)
    local is_lacked = field and not has(slot, 3 - version, field)
    local is_read = slot.use ~= "out" or field and field == slot.own_size
    say(
      is_read and "CHECK((long)%s == (long)(%s));" or "(void)p;",
      place,
      is_lacked and field.stand_in or value
    )
  end)
  say("}")
  say(
    "static %s %s_v%d(%s) {",
    slot.result.type,
    slot.name,
    version,
    library.parameters(slot, version)
  )
  say("calls++, held = %s; CHECK(level == 7);", slot.pointer)
  say(
    "CHECK((int)%s == %d);",
    slot.count and slot.count:match("%S+$") or slot.elements,
    slot.elements
  )
  say("read_%s_v%d(%s);", slot.name, version, slot.pointer)
  if is_written(slot) then
    say(slot.pointer == "p" and "" or "%s *p = %s;", element, slot.pointer)
    each_number(slot, version, say, function(place, value, field)
      say(is_fixed(slot, field) and ";" or "%s = %s - 1;", place, value)
    end)
  end
  say("return failing ? %s : %s; }", slot.result.bad, slot.result.good)
end

local function write_call(slot, version, say)
  local element, size = library.element(slot, version), "sizeof *p"
  if slot.shape == "array" then
    size = slot.elements .. " * sizeof *p"
  elseif slot.tail then
    size = ("offsetof(%s, %s) + %d * sizeof(%s)"):format(
      element,
      slot.tail.name,
      slot.elements,
      slot.tail.type
    )
    size = ("%s < sizeof *p ? sizeof *p : %s"):format(size, size)
  end
  local arguments = slot.count_first and slot.elements .. ", p" or "p, " .. slot.elements
  arguments = slot.count and arguments or "p"
  say("for (failing = 0; failing < 2; failing++) {\n%s *p = malloc(%s);", element, size)
  each_number(slot, version, say, function(place, value, field)
    say("%s = %s;", place, slot.use == "out" and not is_fixed(slot, field) and "99" or value)
  end)
  say("calls = 0; %s r = table->%s(%s, 7);", slot.result.type, slot.name, arguments)
  say("CHECK(calls == 1 && r == (failing ? %s : %s));", slot.result.bad, slot.result.good)
  say(slot.use == "kept" and "read_%s_v%d(held);" or "", slot.name, 3 - version)
  each_number(slot, version, say, function(place, value, field)
    if field and not has(slot, 3 - version, field) then
      value = slot.use == "out" and field.stand_in or value
    elseif is_written(slot) and not is_fixed(slot, field) then
      value = value .. " - 1"
    end
    say("CHECK((long)%s == (long)(%s));", place, value)
  end)
  if version == 2 then
    say(
      "r = table->%s(%s, 1L << 40); CHECK(calls == 1 && (%s));",
      slot.name,
      arguments,
      slot.result.fails
    )
  end
  say("free(p); }")
end

return function(invented)
  local lines = { PRELUDE }
  local function speaker(version)
    return function(format, ...)
      table.insert(lines, own(format:format(...), version))
    end
  end
  for version = 1, 2 do
    local say, entries = speaker(version), {}
    say("%s", library.header(invented, version):gsub("extern [^\n]*", ""))
    for i, slot in ipairs(invented.slots) do
      write_plugin(slot, version, say)
      entries[i] = (".%s = %s_v%d"):format(slot.name, slot.name, version)
    end
    say("static const lib_v%d_t plugin_v%d = {%s};", version, version, table.concat(entries, ", "))
  end
  table.insert(
    lines,
    "int main(void) {\nCHECK((int)LIB_APPEND == R2_APPEND && (int)LIB_WRITE == R2_WRITE);"
  )
  for version = 1, 2 do
    local say, other = speaker(version), 3 - version
    say(
      "{ tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(lib), %d, &plugin_v%d, NULL);",
      other,
      other
    )
    say("const lib_v%d_t *table = tenon_table(ladder, %d, NULL);", version, version)
    for _, slot in ipairs(invented.slots) do
      write_call(slot, version, say)
    end
    say("tenon_close(ladder); }")
  end
  return table.concat(lines, "\n") .. "\n}\n"
end
