-- Writes <family>.h: the types, their asserted layouts, and what TENON_EXPORT expands to.
local declare = require("tenon.emit.declarations")
local lists = require("tenon.lists")
local tables = require("tenon.plan.tables")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")

local EXPORTERS =
  { data = "DATA", fills = "ENTRY", allocates = "ENTRY", lends = "LENDER", returns = "GETTER" }
local PROTOTYPES = {
  fills = "int ENTRY(TABLE *table)",
  allocates = "int ENTRY(TABLE **table)",
  lends = "RESULT ENTRY(const TABLE **table)",
  returns = "const TABLE *ENTRY(void)",
}

local BEGIN_C = '#ifdef __cplusplus\nextern "C" {\n#endif'
local END_C = "#ifdef __cplusplus\n}\n#endif"
local RENAME_KEYWORDS = [[
/* In C++, a name that is a keyword gains an underscore. */
#ifdef __cplusplus
#define TENON_CXX(keyword) keyword##_
#else
#define TENON_CXX(keyword) keyword
#endif]]

---@param struct Struct
---@return string
local function layout_macro(struct)
  local name = types.struct_name(struct.layout):match("%S+$")
  return "TENON_LAYOUT_" .. name
end

---A struct's type, by a name that a plugin's own headers have too. They have none for an arm.
---@param struct Struct
---@return string
local function own_name(struct)
  local holder = struct.lineage.holder and struct.lineage.holder.at_version[struct.version]
  for _, arm in ipairs(holder and holder.members or {}) do
    if holder and arm.when and types.struct(arm.type) == struct then
      return ("__typeof__(((%s *)0)->%s)"):format(
        types.struct_name(holder),
        types.portable(arm.name)
      )
    end
  end
  return types.struct_name(struct)
end

---Each layout is a macro, so that it can be held against a plugin's own copy of the types.
---@param out Writer
---@param family Family
local function write_layouts(out, family)
  for _, version in ipairs(family.versions) do
    local checks = {}
    for _, lineage in ipairs(family.scope.lineages) do
      local struct = lineage.at_version[version.number]
      if struct and struct.layout == struct then
        local lines = lists.map(struct.members, function(member)
          local measurable = member.offset and member.size > 0 and not member.anonymous
          local name = types.portable(member.name)
          return measurable
              and ("TENON_MEMBER(T, %s, %d, %d)"):format(name, member.offset, member.size)
            or nil
        end)
        out:macro(
          layout_macro(struct) .. "(T)",
          lists.extend({ ("TENON_SIZE(T, %d)"):format(struct.size) }, lines)
        )
      end
      checks[#checks + 1] = struct and ("%s(%s)"):format(layout_macro(struct), own_name(struct))
    end
    out:macro(("TENON_%s_LAYOUT_%d"):format(family.name, version.number), checks)
    out:blank()
  end
end

---The prototype of the entry point, if one will do for every version.
---@param out Writer
---@param family Family
local function write_entry(out, family)
  local lookup = family.lookup
  local table_type = family.table.typedef or ("struct " .. family.table.tag)
  if lookup.kind ~= "data" and not lookup.per_version and not table_type:find("{") then
    local prototype = PROTOTYPES[lookup.kind]:gsub("%u+", {
      RESULT = lookup.result and types.spell(lookup.result),
      ENTRY = ("TENON_%s_ENTRY"):format(family.name),
      TABLE = table_type,
    })
    out:line("TENON_VISIBLE %s;", prototype)
  end
end

---@param out Writer
---@param family Family
local function write_exports(out, family)
  local prefix, lookup = "TENON_" .. family.name, family.lookup
  out:comment("For TENON_EXPORT: each version's table and symbol, and which versions it offers.")
  for _, version in ipairs(family.versions) do
    local symbol = lookup.per_version and (version.symbol or version.fallback) or prefix .. "_ENTRY"
    local arguments =
      table.concat({ family.name, version.number, types.struct_name(version.table), symbol }, ", ")
    out:line("#define %s_V%d(X) X(%s)", prefix, version.number, arguments)
  end
  if lookup.per_version then
    for i, version in ipairs(family.versions) do
      local rest = family.versions[i + 1] and (" %s_FROM_%d(X)"):format(prefix, version.number + 1)
      out:line(
        "#define %s_FROM_%d(X) %s_V%d(X)%s",
        prefix,
        version.number,
        prefix,
        version.number,
        rest or ""
      )
    end
    out:line("#define %s_ALL(X, own) %s_FROM_%d(X)", prefix, prefix, family.versions[1].number)
  else
    out:line("#ifdef %s_ABI", prefix)
    out:line("#define %s_ALL(X, own) TENON_PASTE_(%s_V, %s_ABI)(X)", prefix, prefix, prefix)
    out:line("#else\n#define %s_ALL(X, own) TENON_PASTE_(%s_V, own)(X)\n#endif", prefix, prefix)
  end
  out:line("#define %s_EXPORT TENON_EXPORT_%s_", prefix, EXPORTERS[lookup.kind])
end

---What a reader has come for, so it goes first.
---@param out Writer
---@param family Family
---@param own_types string
local function write_types(out, family, own_types)
  local declared = text.writer()
  declare(declared, family)
  if declared:text():find("TENON_CXX(", 1, true) then
    out:line(RENAME_KEYWORDS)
    out:blank()
  end
  out:line(BEGIN_C)
  out:blank()
  out:comment(
    ("A file that already has these types from their own headers defines %s."):format(own_types)
  )
  out:line("#ifndef %s\n\n%s\n#endif", own_types, (declared:text():gsub("^\n+", "")))
  out:blank()
  out:line(END_C)
end

---The names by which Tenon's macros find the family, its tables and its entry point.
---@param out Writer
---@param family Family
---@param own_types string
local function write_names(out, family, own_types)
  local name = family.name
  if not family.lookup.per_version then
    out:comment("A library has one symbol, which its build may rename.")
    local entry = ("TENON_%s_ENTRY"):format(name)
    out:line("#ifndef %s\n#define %s %s\n#endif", entry, entry, family.lookup.name)
    out:blank()
  end
  for _, version in ipairs(family.versions) do
    if tables.links(family, version)[1] then
      out:line("#define TENON_LINKED_TABLES")
      out:blank()
      break
    end
  end
  out:line(BEGIN_C)
  out:blank()
  out:line("#ifndef %s", own_types)
  write_entry(out, family)
  for _, verbatim in ipairs(family.verbatim) do
    out:blank()
    out:line((verbatim:gsub("%s+$", "")))
    out:blank()
  end
  for _, version in ipairs(family.versions) do
    out:line("typedef %s tenon_%s_v%d_t;", types.struct_name(version.table), name, version.number)
  end
  out:line("#else")
  for _, version in ipairs(family.versions) do
    local words = version.table.size // 8
    out:line("typedef struct { void *words[%d]; } tenon_%s_v%d_t;", words, name, version.number)
  end
  out:line("#endif")
  out:blank()
  out:line("extern TENON_HIDDEN const tenon_family_t tenon_family_%s;", name)
  out:line("extern TENON_HIDDEN const tenon_layer_t tenon_layer_%s;", name)
  out:blank()
  out:line(END_C)
end

---@param family Family
---@return string
return function(family)
  local out, name = text.writer(), family.name
  local own_types = ("TENON_%s_OWN_TYPES"):format(name)
  out:banner(family, family.doc or ("The %s interface."):format(name))
  out:line("#ifndef TENON_%s_H_\n#define TENON_%s_H_", name, name)
  out:blank()
  local basics = lists.set { "<stdbool.h>", "<stddef.h>", "<stdint.h>" }
  for _, include in ipairs(lists.keys(lists.copy(basics, family.scope.includes))) do
    out:line("#include %s", include)
  end
  for _, import in ipairs(family.imports) do
    out:line('#include "%s.h"', import.name)
  end
  out:blank()
  write_types(out, family, own_types)
  out:core("tenon.h")
  out:core("export.h")
  write_names(out, family, own_types)
  out:blank()
  out:comment(
    "The layouts on 64-bit Linux. With its own types, a file checks the versions that it fills in."
  )
  write_layouts(out, family)
  out:line("#ifndef %s", own_types)
  for _, version in ipairs(family.versions) do
    out:line("TENON_%s_LAYOUT_%d", name, version.number)
  end
  out:line("#endif")
  out:blank()
  write_exports(out, family)
  out:blank()
  out:line("#endif")
  return out:text()
end
