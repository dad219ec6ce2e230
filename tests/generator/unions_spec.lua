-- For invented tagged unions, every event and every bit of their mask crosses every pair of versions
-- as the manual says. TENON_FUZZ_SCALE and TENON_FUZZ_SEED make a longer or another run.
local Program = require("support.program")

local FAMILIES = 4 * (tonumber(os.getenv("TENON_FUZZ_SCALE")) or 1)
local SEED = tonumber(os.getenv("TENON_FUZZ_SEED")) or 1
local VERSIONS = 5
local TYPES = { "uint8_t", "short", "int", "uint64_t" }

local function any(list)
  return list[math.random(#list)]
end

-- Kinds and fields each live from `since` to before `gone`. A kind with fields has an arm.
local function is_in(item, version)
  return item.since <= version and version < item.gone
end

local function is_in_all(item, one, other)
  return is_in(item, one) and is_in(item, other)
end

local function invent()
  local kinds = {}
  for i = 1, 8 do
    local since = i <= 2 and 1 or math.random(VERSIONS)
    local kind = { name = "KIND" .. i, arm = "arm" .. i, bit = 1 << i, since = since, fields = {} }
    kind.gone = i > 1 and math.random(3) == 1 and since + math.random(2) or math.huge
    for j = 1, i == 1 and 3 or any { 0, 2, 4 } do
      local field = { name = "f" .. j, value = 10 * i + j, default = 100 + j, dropped = 110 + j }
      field.since = j == 1 and since or math.random(kind.fields[j - 1].since, VERSIONS)
      field.gone = j > 1 and field.since + math.random(4) or math.huge
      field.type, field.retyped = math.random(3), math.random(2, VERSIONS)
      kind.fields[j] = field
    end
    kinds[i] = kind
  end
  return {
    kinds = kinds,
    missing = any { "succeed", "unsupported" },
    is_inside = math.random(2) == 1,
  }
end

local function arm_text(kind, version)
  local items = {}
  for _, field in ipairs(kind.fields) do
    local type = TYPES[field.type + (version >= field.retyped and 1 or 0)]
    local declared = ('field "%s %s"'):format(type, field.name)
    if field.since == version and kind.since < version then
      declared = ('%s { default = "%d" }'):format(declared, field.default)
    end
    if field.gone == version then
      table.insert(items, ('remove "%s" { dropped = "%d" }'):format(field.name, field.dropped))
    elseif is_in(field, version) and (field.since == version or field.retyped == version) then
      table.insert(items, declared)
    end
  end
  local when = kind.since == version and ("when = { %q }, "):format(kind.name) or ""
  return items[1] and ("arm %q { %s%s }"):format(kind.arm, when, table.concat(items, ", "))
end

local function version_text(family, version)
  local added, removed, members = {}, {}, {}
  if version == 1 then
    members[1] = family.is_inside and 'field "uint16_t kind" { values = "kind_t" }' or nil
  end
  for _, kind in ipairs(family.kinds) do
    added[#added + 1] = kind.since == version and ('"%s = %d",'):format(kind.name, kind.bit) or nil
    removed[#removed + 1] = kind.gone == version and ("%q"):format(kind.name) or nil
    members[#members + 1] = is_in(kind, version) and arm_text(kind, version)
      or kind.gone == version and kind.fields[1] and ("remove %q"):format(kind.arm)
      or nil
  end
  local text = ('enum "kind_t" { %s missing = %q, removed = { %s } }\n%s "event_v{N}_t" { chosen_by = "kind", %s }\n'):format(
    table.concat(added),
    family.missing,
    table.concat(removed, ", "),
    family.is_inside and "struct" or "union",
    table.concat(members, ",\n")
  )
  local slots = [[
slot "demo_result_t give(%s, const event_v{N}_t *event)" { borrowed = { "event" } }
slot "demo_result_t take(%s, event_v{N}_t *event)" { out = { "event" }, length = { event = "1" } }
slot "demo_result_t echo(int bits, int *all)" {
  out = { "all" }, length = { all = "1" }, mask = { bits = "kind_t", all = "kind_t" },
}]]
  local tag = family.is_inside and "int id" or "kind_t kind"
  return version == 1 and text .. slots:format(tag, tag) or text
end

-- What a field holds once it has gone from one version to another, where it exists.
local function expected(field, from, to)
  return is_in(field, from) and field.value or from < to and field.default or field.dropped
end

local function each_field(kind, version, visit)
  for _, field in ipairs(kind.fields) do
    if is_in(field, version) then
      visit(("%s.%s"):format(kind.arm, field.name), field)
    end
  end
end

local function write_plugin(family, version, say)
  local tag = family.is_inside and "int kind" or "kind_t kind"
  say("static event_v%d_t event_v%d;", version, version)
  say("static demo_result_t give_v%d(%s, const event_v%d_t *event)", version, tag, version)
  say("{ (void)kind; memcpy(&event_v%d, event, sizeof *event); return calls++, OK; }", version)
  say("static demo_result_t take_v%d(%s, event_v%d_t *event) {", version, tag, version)
  say(family.is_inside and "event->kind = kind;" or "")
  for _, kind in ipairs(family.kinds) do
    each_field(is_in(kind, version) and kind or { fields = {} }, version, function(path, field)
      say("if (kind == %s) event->%s = %d;", kind.name, path, field.value)
    end)
  end
  say("return calls++, OK; }")
  say(
    "static const demo_v%d_t plugin_v%d = {give_v%d, take_v%d, echo};",
    version,
    version,
    version,
    version
  )
end

local function write_calls(family, kind, host, plugin, say)
  local refusal = family.missing == "succeed" and "OK" or "NO"
  local crosses = is_in_all(kind, host, plugin)
  if is_in(kind, host) then
    say("memset(&event, 1, sizeof event); calls = 0;")
    say(family.is_inside and "event.kind = %s;" or "", kind.name)
    each_field(kind, host, function(path, field)
      say("event.%s = %d;", path, field.value)
    end)
    say("assert(host->give(%s, &event) == %s);", kind.name, crosses and "OK" or refusal)
    say("assert(calls == %d);", crosses and 1 or 0)
  end
  if crosses then
    each_field(kind, plugin, function(path, field)
      say("assert(event_v%d.%s == %d);", plugin, path, expected(field, host, plugin))
    end)
    say("memset(&event, 1, sizeof event); assert(host->take(%s, &event) == OK);", kind.name)
    each_field(kind, host, function(path, field)
      say("assert(event.%s == %d);", path, expected(field, plugin, host))
    end)
  elseif family.is_inside and is_in(kind, plugin) then
    say("assert(host->take(%s, &event) == NO);", kind.name)
  end
end

-- A field that comes and goes between the two versions never meets either, and nor does such a bit.
local function program(family)
  local lines = { "#include <assert.h>\n#include <string.h>\nstatic int calls, bits_seen;" }
  local function say(format, ...)
    table.insert(lines, format:format(...))
  end
  say(
    "static demo_result_t echo(int bits, int *all) { return bits_seen = bits, *all = 0x1fe, OK; }"
  )
  for version = 1, VERSIONS do
    write_plugin(family, version, say)
  end
  say("int main(void) { int all;")
  for plugin = 1, VERSIONS do
    say(
      "{ tenon_ladder_t *ladder = tenon_open(TENON_FAMILY(demo), %d, &plugin_v%d, NULL);",
      plugin,
      plugin
    )
    for host = 1, VERSIONS do
      say(
        "{ const demo_v%d_t *host = tenon_table(ladder, %d, NULL); event_v%d_t event;",
        host,
        host,
        host
      )
      local common, either = 0, 0
      for _, kind in ipairs(family.kinds) do
        write_calls(family, kind, host, plugin, say)
        common = common | (is_in_all(kind, host, plugin) and kind.bit or 0)
        either = either | ((is_in(kind, host) or is_in(kind, plugin)) and kind.bit or 0)
      end
      say("all = 0; assert(host->echo(0x1fe, &all) == OK);")
      say("assert((all & %d) == %d && (bits_seen & %d) == %d); }", either, common, either, common)
    end
    say("tenon_close(ladder); }")
  end
  say('printf("done"); }')
  return table.concat(lines, "\n")
end

for seed = SEED, SEED + FAMILIES - 1 do
  it("holds for the union of seed " .. seed, function()
    math.randomseed(seed)
    local family, files = invent(), {}
    for version = 1, VERSIONS do
      files[("v%d.lua"):format(version)] = version_text(family, version)
    end
    local generated <close> = Program.new(files)
    assert.equal("done", generated:run(program(family)))
  end)
end
