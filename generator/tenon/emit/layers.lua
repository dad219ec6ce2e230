-- Writes <family>_layers.c: a wrapper for each slot, which hands the call to runtime/layer.
local description = require("tenon.description")
local emit_description = require("tenon.emit.description")
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")

local MACROS = [[
/* A wrapper's first two arguments: the ladder's tracer, and the function that it stands for. */
#define TENON_NEXT(part, slot)                                                                     \
    &tenon_layers[TENON_INDEX],                                                                    \
        __atomic_load_n(&tenon_layers[TENON_INDEX].part.slot, __ATOMIC_RELAXED)

/* An empty slot stays empty. Other threads may be calling through the one that is replaced. */
#define TENON_WRAP(part, slot)                                                                     \
    if (table->slot) {                                                                             \
        __atomic_store_n(&tenon_layers[ladder].part.slot, table->slot, __ATOMIC_RELAXED);          \
        table->slot = tenon_thunks_##part##_##slot[ladder];                                        \
    }]]

local LIFE = [[
/* Ahead of the constructors that export plugins. */
__attribute__((constructor(101))) static void tenon_layer_declare(void)
{
    tenon_declare_family(&tenon_description);
}

static tenon_layer_state_t tenon_layer_start(int ladder, tenon_error_t *error)
{
    tenon_error_t why;
    tenon_tracer_t *tracer = tenon_tracer_start(&tenon_description, why.text, sizeof why.text);
    if (tracer) {
        tenon_layers[ladder] = (struct tenon_layer_state){.tracer = tracer};
        return TENON_LAYER_ON;
    }
    if (error && why.text[0])
        *error = why;
    return why.text[0] ? TENON_LAYER_FAILED : TENON_LAYER_OFF;
}

static void tenon_layer_refused(int ladder, int version, const char *slot, const char *reason)
{
    tenon_tracer_refused(tenon_layers[ladder].tracer, version, slot, reason);
}

static void tenon_layer_stop(int ladder)
{
    tenon_tracer_stop(tenon_layers[ladder].tracer);
}]]

---@param type CType
---@param value string an expression; a name, unless the type passes by a cast
---@return string
local function to_word(type, value)
  local passing, class = description.passing(type), types.class(type)
  if passing == "cast" then
    return (class == "pointer" and "(uintptr_t)" or class == "enum" and "(int32_t)" or "") .. value
  elseif passing == "float" then
    return ("tenon_float_word(%s)"):format(value)
  end
  return (passing == "copy" and "tenon_word_at(&%s)" or "(uintptr_t)&%s"):format(value)
end

---@param call TracedCall
---@return TracedArgument[]
local function params_of(call)
  return table.move(call.arguments, 1, #call.arguments - 1, 1, {})
end

---@param out Writer
---@param call TracedCall
---@param layer string
local function swap_callbacks(out, call, layer)
  for _, param in ipairs(params_of(call)) do
    if param.callbacks then
      local part = ("%s->%s"):format(layer, description.table_name(param.callbacks))
      out:list(param.name .. " = tenon_stand_in(", {
        param.name,
        "&" .. part .. "_given",
        "&" .. part .. "_wrapped",
        "sizeof " .. part,
        "wrap_" .. description.table_name(param.callbacks),
        ("(int)(%s - tenon_layers)"):format(layer),
      }, ");")
    end
  end
end

---@param out Writer
---@param part DescribedTable
---@param call TracedCall
---@param name string
---@param described DescribedSite
local function write_wrapper(out, part, call, name, described)
  local params, returns = params_of(call), types.unqualified(call.by_name["return"].type)
  local arguments = lists.map(params, function(param)
    return param.name
  end)
  local fresh = text.namer(arguments)
  local layer, next, words, state = fresh("layer"), fresh("next"), fresh("words"), fresh("call")
  local declared = {
    "struct tenon_layer_state *" .. layer,
    ("__typeof__(%s->%s.%s) %s"):format(layer, part.name, call.name, next),
  }
  local values = {}
  for _, param in ipairs(params) do
    local type = param.callbacks and types.unqualified(param.type) or param.type
    table.insert(declared, types.spell(type, param.name))
    table.insert(values, to_word(param.type, param.name))
  end
  table.insert(values, "0")

  local result, is_void = ("%s[%d]"):format(words, #params), types.class(returns) == "void"
  local address = ("&tenon_sites[%s]"):format(emit_description.site_name(described))
  local suffix = described.shortcuts.is_inlined and "_inline" or ""
  local enter = { "&" .. state, layer .. "->tracer", address, words }
  local leave = described.shortcuts.is_inlined and { "&" .. state, address, words }
    or { "&" .. state }
  local returned

  out:blank()
  out:signature("static ", returns, name, declared)
  out:open("{")
  out:list(("uint64_t %s[] = {"):format(words), values, "};")
  out:line("tenon_call_t %s;", state)
  swap_callbacks(out, call, layer)
  if is_void or description.passing(returns) == "cast" then
    out:list(("if (tenon_enter%s("):format(suffix), enter, "))")
    local head = is_void and next or ("%s = %s"):format(result, to_word(returns, next))
    out:list("    " .. head .. "(", arguments, ");")
    local through = types.class(returns) == "pointer" and "(uintptr_t)" or ""
    returned = not is_void and ("(%s)%s%s"):format(types.spell(returns), through, result)
  else
    returned = fresh("result")
    out:list(("tenon_enter%s("):format(suffix), enter, ");")
    out:list(("%s = %s("):format(types.spell(returns, returned), next), arguments, ");")
    out:line("%s = %s;", result, to_word(returns, returned))
  end
  out:list(("tenon_leave%s("):format(suffix), leave, ");")
  if returned then
    out:line("return %s;", returned)
  end
  out:close()
end

---@param out Writer
---@param part DescribedTable
local function write_wrap(out, part)
  out:blank()
  if part.version then
    out:line("static void wrap_%s(int ladder, %s *table)", part.name, part.type)
    out:open("{")
    out:line("tenon_tracer_wrapped(tenon_layers[ladder].tracer, %d);", part.version.number)
  else
    out:line("static void wrap_%s(int ladder)", part.name)
    out:open("{")
    out:line("%s *table = &tenon_layers[ladder].%s_wrapped;", part.type, part.name)
  end
  for _, call in ipairs(part.calls) do
    out:line("TENON_WRAP(%s, %s)", part.name, call.name)
  end
  if #part.calls == 0 then
    out:line("(void)table;")
  end
  out:close()
end

---Versions in which a slot is the same share its wrapper, though each has thunks of its own.
---@param out Writer
---@param described Description
local function write_wrappers(out, described)
  local written = {}
  for _, part in ipairs(described.tables) do
    for _, call in ipairs(part.calls) do
      local name = ("%s_%s"):format(part.name, call.name)
      local site = described.site_of[call]
      local key = site.label .. types.identity(call.type)
      if not written[key] then
        written[key] = "traced_" .. name
        write_wrapper(out, part, call, written[key], site)
      end
      local slot = {
        type = { to = call.type },
        params = params_of(call),
        returns = call.by_name["return"].type,
      }
      out:blank()
      out:thunks(slot, name, written[key], ("TENON_NEXT(%s, %s)"):format(part.name, call.name))
    end
    write_wrap(out, part)
  end
end

---@param out Writer
---@param parts DescribedTable[]
local function write_state(out, parts)
  out:comment("For each ladder, the functions behind the wrappers.")
  out:open("static struct tenon_layer_state {")
  out:line("tenon_tracer_t *tracer;")
  for _, part in ipairs(parts) do
    local copies = part.version and "" or (", %s_given, %s_wrapped"):format(part.name, part.name)
    out:line("%s %s%s;", part.type, part.name, copies)
  end
  out:close("} tenon_layers[TENON_LADDERS];")
end

---@param out Writer
---@param family Family
local function write_layer(out, family)
  out:line("static void tenon_layer_wrap(int ladder, int version, const void *plugin, void *table)")
  out:open("{")
  out:line("(void)plugin;")
  for i, version in ipairs(family.versions) do
    out:line("%sif (version == %d)", i > 1 and "else " or "", version.number)
    out:line("    wrap_v%d(ladder, table);", version.number)
  end
  out:close()
  out:blank()
  out:line(LIFE)
  out:blank()
  out:open("const tenon_layer_t tenon_layer_%s = {", family.name)
  for _, member in ipairs { "start", "wrap", "refused", "stop" } do
    out:line(".%s = tenon_layer_%s,", member, member)
  end
  out:close("};")
  out:line("TENON_OFFER_LAYER(%s);", family.name)
  out:blank()
  out:line('#ifdef TENON_MODULE\n#include "runtime/module/module.h"')
  local files = {}
  for _, stem in ipairs(lists.keys(family.files)) do
    lists.extend(files, { stem, family.files[stem] })
  end
  local function strings(list)
    local items = lists.extend(lists.map(list, text.c_string), { "NULL" })
    return ("TENON_STRINGS(%s)"):format(table.concat(items, ", "))
  end
  local variable = family.variable and text.c_string(family.variable) or "NULL"
  local names = { strings(family.lookup.also), strings(files), variable }
  out:list(("TENON_DEFINE_MODULE(%s, "):format(family.name), names, ");")
  out:line("#endif")
end

---@param family Family
---@return string
return function(family)
  local out, described = text.writer(), description.of(family)
  out:banner(
    family,
    "Tracing, validation and fault injection. Compile this with the sources in Tenon's runtime"
      .. " folder, and the shims with -DTENON_LAYERS."
  )
  out:line('#include "tenon_inline.h"')
  out:blank()
  out:line('#include "%s.h"', family.name)
  for _, include in ipairs(lists.keys(family.includes)) do
    out:line("#include %s", include)
  end
  out:core("thunks.h")
  emit_description.write(out, described)
  out:blank()
  write_state(out, described.tables)
  out:blank()
  out:line(MACROS)
  write_wrappers(out, described)
  out:blank()
  write_layer(out, family)
  return out:text()
end
