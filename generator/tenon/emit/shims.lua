-- Writes <family>_shims.c: the steps, the adapters, and the family as the ladder code reads it.
local adapters = require("tenon.plan.adapters")
local context = require("tenon.emit.context")
local converters = require("tenon.emit.converters")
local lists = require("tenon.lists")
local steps = require("tenon.emit.steps")
local tables = require("tenon.plan.tables")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")
local write_helpers = require("tenon.emit.helpers")

local LOOKUPS = {
  data = "TENON_SYMBOL_IS_TABLE",
  fills = "TENON_ENTRY_FILLS",
  allocates = "TENON_ENTRY_ALLOCATES",
  lends = "TENON_ENTRY_LENDS",
  returns = "TENON_ENTRY_RETURNS",
}

---The slots that are wrapped even at the plugin's own version: those after which its table is read
---again, and those that take a table, since the host has only a copy of the plugin's.
---@param family Family
---@param version Version
---@return Member[]
local function watched_slots(family, version)
  return lists.map(version.members, function(member)
    local takes_table = false
    for _, param in ipairs(member.params or {}) do
      takes_table = takes_table or param.flow ~= "out" and tables.target(family, param.type) ~= nil
    end
    return (member.refresh or takes_table) and member or nil
  end)
end

---@param out Writer
---@param family Family
local function write_ladder(out, family)
  out:open("typedef struct {")
  out:line("tenon_ladder_t base;")
  for _, version in ipairs(family.versions) do
    out:line("%s v%d;", types.struct_name(version.table), version.number)
  end
  for _, version in ipairs(family.versions) do
    for _, slot in ipairs(watched_slots(family, version)) do
      out:line(
        "__typeof__(((%s *)0)->%s) v%d_watched_%s;",
        types.struct_name(version.table),
        slot.name,
        version.number,
        slot.name
      )
    end
  end
  out:close("} ladder_t;")
  out:blank()
  out:line("static ladder_t tenon_ladders[TENON_LADDERS];")
end

---Prototypes come first, so that the compiler holds each adapter to its slot's signature.
---@param out Writer
---@param family Family
local function write_adapters(out, family)
  out:blank()
  for _, step in ipairs(family.steps) do
    for _, bridge in ipairs(step.bridges) do
      local params = lists.map(bridge.adapter and bridge.slot.params or {}, function(param)
        return types.spell(param.type)
      end)
      local generated = bridge.generated and adapters.step_function(step, bridge.slot)
      for _, name in ipairs { bridge.adapter, generated } do
        out:signature(
          "static ",
          bridge.slot.returns,
          name,
          lists.extend({ "ladder_t *" }, params),
          ";"
        )
      end
    end
  end
  for _, version in ipairs(family.versions) do
    if version.context then
      context.write(out, family, version)
    end
  end
  local pasted = false
  for _, version in ipairs(family.versions) do
    if version.adapters then
      out:blank()
      out:line('#line 1 "%s/%s"', family.name, version.adapters.name)
      out:line((version.adapters.text:gsub("%s+$", "")))
      pasted = true
    end
  end
  if pasted then
    local _, lines = out:text():gsub("\n", "")
    out:line('#line %d "%s_shims.c"', lines + 2, family.name)
  end
end

---@param out Writer
---@param family Family
---@param version Version
---@param slot Member
local function write_watcher(out, family, version, slot)
  local name = ("v%d_watch_%s"):format(version.number, slot.name)
  local arguments = lists.map(slot.params, function(param)
    return param.name
  end)
  local fresh, void = text.namer(arguments), types.class(slot.returns) == "void"
  local ladder, result = fresh("ladder"), fresh("result")
  local params = lists.map(slot.params, function(param)
    return types.spell(param.type, param.name)
  end)
  for i, param in ipairs(slot.params) do
    local target = param.flow ~= "out" and tables.target(family, param.type)
    if target then
      arguments[i] = ("tenon_own_table(%s, %d)"):format(param.name, target.version)
    end
  end
  out:blank()
  out:signature("static ", slot.returns, name, lists.extend({ "ladder_t *" .. ladder }, params))
  out:open("{")
  local callee = ("%s->v%d_watched_%s("):format(ladder, version.number, slot.name)
  if slot.refresh then
    out:list((void and "" or types.spell(slot.returns, result) .. " = ") .. callee, arguments, ");")
    out:line("tenon_after_refresh_slot(&%s->base);", ladder)
    if not void then
      out:line("return %s;", result)
    end
  else
    out:list((void and "" or "return ") .. callee, arguments, ");")
  end
  out:close()
  out:thunks(slot, name, name, steps.LADDER)
end

---@param out Writer
---@param family Family
---@param version Version
local function write_hooks(out, family, version)
  local slots, number = watched_slots(family, version), version.number
  for _, slot in ipairs(slots) do
    write_watcher(out, family, version, slot)
  end
  if slots[1] then
    out:blank()
    out:line("static void v%d_watch(tenon_ladder_t *base, void *table)", number)
    out:open("{")
    out:line(
      "ladder_t *ladder = (ladder_t *)base;\n%s *own = table;",
      types.struct_name(version.table)
    )
    for _, slot in ipairs(slots) do
      local watched = ("ladder->v%d_watched_%s"):format(number, slot.name)
      out:line("if (%s != own->%s)\n    %s = own->%s;", watched, slot.name, watched, slot.name)
      out:line(
        "own->%s = own->%s ? tenon_thunks_v%d_watch_%s[base->index] : NULL;",
        slot.name,
        slot.name,
        number,
        slot.name
      )
    end
    out:close()
  end
  if version.release or version.context then
    out:blank()
    out:line("static void v%d_release(tenon_ladder_t *base)", number)
    out:open("{")
    for _, name in pairs { version.release, version.context and version.context.prefix .. "_release" } do
      out:line("%s((ladder_t *)base);", name)
    end
    out:close()
  end
end

---@param version Version
---@return Member[]
local function described(version)
  return lists.map(version.members, function(member)
    return member.offset and member or nil
  end)
end

---@param out Writer
---@param family Family
local function write_versions(out, family)
  for _, version in ipairs(family.versions) do
    out:blank()
    out:open("static const tenon_member_t v%d_members[] = {", version.number)
    for _, member in ipairs(described(version)) do
      out:line(
        '{"%s", %d, %d, %s, %s},',
        member.name,
        member.offset,
        member.size,
        member.is_slot,
        member.required
      )
    end
    out:close("};")
  end
  out:blank()
  out:open("static const tenon_version_t tenon_versions[] = {")
  for _, version in ipairs(family.versions) do
    out:list("{", {
      tostring(version.number),
      text.c_string(version.symbol),
      text.c_string(version.fallback),
      text.c_string(version.first_host),
      text.c_string(version.last_host),
      ("sizeof(%s)"):format(types.struct_name(version.table)),
      ("v%d_members"):format(version.number),
      tostring(#described(version)),
    }, "},")
  end
  out:close("};")
end

---The initialisers of a version's tenon_version_steps_t.
---@param family Family
---@param index integer
---@return string[]
local function steps_of(family, index)
  local version, up, down =
    family.versions[index], family.steps[2 * index - 3], family.steps[2 * index]
  local number, watched, refreshes = version.number, watched_slots(family, version), false
  for _, slot in ipairs(watched) do
    refreshes = refreshes or slot.refresh == true
  end
  local links = lists.map(tables.links(family, version), function(member)
    return tostring(member.offset)
  end)
  return lists.map({
    (".offset = offsetof(ladder_t, v%d)"):format(number),
    up and ".up = " .. steps.name(up) or false,
    down and ".down = " .. steps.name(down) or false,
    #watched > 0 and (".watch = v%d_watch"):format(number),
    refreshes and ".refreshes = true",
    (version.release or version.context) and (".release = v%d_release"):format(number) or false,
    #links > 0 and (".links = (const size_t[]){%s}"):format(table.concat(links, ", ")),
    #links > 0 and ".link_count = " .. #links,
  }, function(initialiser)
    return initialiser or nil
  end)
end

---@param out Writer
---@param family Family
local function write_family(out, family)
  local lookup, oldest = family.lookup, family.versions[1]
  out:blank()
  out:open("static const tenon_version_steps_t tenon_version_steps[] = {")
  for i in ipairs(family.versions) do
    out:list("{", steps_of(family, i), "},")
  end
  out:close("};")
  out:blank()
  out:line("#ifdef TENON_LAYERS")
  out:line("extern TENON_HIDDEN const tenon_layer_t TENON_LAYER(%s);\n#endif", family.name)
  out:blank()
  out:open("static const struct tenon_steps tenon_steps = {")
  out:line(".core = TENON_CORE,\n.versions = tenon_version_steps,")
  if lookup.append_only then
    out:line(".append_only = true,")
  end
  if lookup.per_version then
    out:line('.symbol_format = "%s",', (lookup.name:gsub("{N}", "%%d", 2)))
  end
  if lookup.also[1] then
    out:list(".also = (const char *const[]){", lists.map(lookup.also, text.c_string), ", NULL},")
  end
  for i, member in ipairs(described(oldest)) do
    for _, word in ipairs { "size_member", "version_member" } do
      if lookup[word] == member.name then
        out:line(".%s = &v%d_members[%d],", word, oldest.number, i - 1)
      end
    end
  end
  out:close(false)
  out:line("#ifdef TENON_LAYERS\n    .layer = &TENON_LAYER(%s),\n#endif\n};", family.name)
  out:blank()
  out:open("const tenon_family_t tenon_family_%s = {", family.name)
  out:line('.name = "%s",\n.host = %s,', family.name, text.c_string(family.host))
  out:line(".oldest = %d,\n.newest = %d,", oldest.number, family.versions[#family.versions].number)
  out:line(".versions = tenon_versions,\n.lookup = %s,", LOOKUPS[lookup.kind])
  out:line(".shows_version = %s,\n.steps = &tenon_steps,", lookup.shows_version)
  out:close("};")
end

---The parts of runtime/core that most families do without.
---@param out Writer
---@param family Family
local function write_optional_core(out, family)
  local has_context, has_pool = false, false
  for _, version in ipairs(family.versions) do
    has_context = has_context or version.context ~= nil
    has_pool = has_pool
      or version.adapters ~= nil and version.adapters.text:find("tenon_pool_") ~= nil
  end
  if has_pool or has_context then
    out:core("pool.h")
  end
  if has_context then
    out:core("contexts.h")
  end
end

---@param family Family
---@return string
return function(family)
  local out = text.writer()
  out:banner(family, ("Shows a %s plugin of any version as any other."):format(family.name))
  out:line("#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif")
  out:line("#undef TENON_%s_OWN_TYPES", family.name)
  out:line('#include "%s.h"', family.name)
  out:blank()
  for _, include in ipairs(lists.keys(family.includes)) do
    out:line("#include %s", include)
  end
  out:core("thunks.h")
  out:core("ladder.h")
  out:core("steps.h")
  out:core("kept.h")
  write_optional_core(out, family)
  write_ladder(out, family)
  write_helpers(out, family)
  write_adapters(out, family)
  for _, converter in ipairs(family.converters) do
    converters.write(out, converter)
  end
  for _, step in ipairs(family.steps) do
    steps.write(out, family, step)
  end
  for _, version in ipairs(family.versions) do
    write_hooks(out, family, version)
  end
  write_versions(out, family)
  for _, name in ipairs { "exit.inc", "ladder.inc", "loader.inc", "links.inc" } do
    out:core(name)
  end
  write_family(out, family)
  return out:text()
end
