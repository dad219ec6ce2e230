-- Writes <family>.h: the types, their asserted layouts, and what TENON_EXPORT expands to.
local declare = require("tenon.emit.declarations")
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")

local EXPORTERS = { data = "DATA", fills = "ENTRY", allocates = "ENTRY", returns = "GETTER" }

---@param struct Struct
---@return string
local function layout_macro(struct)
  local name = types.struct_name(struct.layout):match("%S+$")
  return "TENON_LAYOUT_" .. name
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
      checks[#checks + 1] = struct
        and ("%s(%s)"):format(layout_macro(struct), types.struct_name(struct))
    end
    out:macro(("TENON_%s_LAYOUT_%d"):format(family.name, version.number), checks)
    out:blank()
  end
end

---@param out Writer
---@param family Family
local function write_entry(out, family)
  local lookup, name = family.lookup, family.name
  local table_type = family.table.typedef or ("struct " .. family.table.tag)
  if lookup.kind == "data" or lookup.per_version or table_type:find("{") then
    return
  end
  out:blank()
  out:line(
    lookup.kind == "returns" and "TENON_VISIBLE const %s *%s(void);"
      or "TENON_VISIBLE int %s(%s %s);",
    lookup.kind == "returns" and table_type or ("TENON_%s_ENTRY"):format(name),
    lookup.kind == "returns" and ("TENON_%s_ENTRY"):format(name) or table_type,
    lookup.kind == "fills" and "*table" or "**table"
  )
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

---@param family Family
---@return string
return function(family)
  local out, name = text.writer(), family.name
  local own_types = ("TENON_%s_OWN_TYPES"):format(name)
  out:banner(family, family.doc or ("The %s interface."):format(name))
  out:line("#ifndef TENON_%s_H_\n#define TENON_%s_H_", name, name)
  out:blank()
  for _, include in ipairs(lists.keys(family.scope.includes)) do
    out:line("#include %s", include)
  end
  for _, import in ipairs(family.imports) do
    out:line('#include "%s.h"', import.name)
  end
  out:core("tenon.h")
  out:core("export.h")
  if not family.lookup.per_version then
    out:comment("A library has one symbol, which its build may rename.")
    out:line(
      "#ifndef TENON_%s_ENTRY\n#define TENON_%s_ENTRY %s\n#endif",
      name,
      name,
      family.lookup.name
    )
    out:blank()
  end
  out:line('#ifdef __cplusplus\nextern "C" {\n#endif')
  out:blank()
  out:comment(
    ("A file that already has these types from their own headers defines %s."):format(own_types)
  )
  out:line("#ifndef %s", own_types)
  out:blank()
  declare(out, family)
  write_entry(out, family)
  for _, verbatim in ipairs(family.verbatim) do
    out:blank()
    out:line((verbatim:gsub("%s+$", "")))
  end
  out:blank()
  for _, version in ipairs(family.versions) do
    out:line("typedef %s tenon_%s_v%d_t;", types.struct_name(version.table), name, version.number)
  end
  out:line("#else")
  for _, version in ipairs(family.versions) do
    out:line(
      "typedef struct { void *words[%d]; } tenon_%s_v%d_t;",
      version.table.size // 8,
      name,
      version.number
    )
  end
  out:line("#endif")
  out:blank()
  out:line("extern TENON_HIDDEN const tenon_family_t tenon_family_%s;", name)
  out:line("extern TENON_HIDDEN const tenon_layer_t tenon_layer_%s;", name)
  out:blank()
  out:line("#ifdef __cplusplus\n}\n#endif")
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
