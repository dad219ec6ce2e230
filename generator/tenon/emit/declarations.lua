-- Writes a family's constants and types, each after what it needs.
local arms = require("tenon.resolve.arms")
local describe = require("tenon.describe")
local lists = require("tenon.lists")
local types = require("tenon.c.types")

local HEADER = { header = true }

---@class Declarer
---@field out Writer
---@field family Family
---@field defined table<any, boolean>
---@field announced table<Struct, boolean> declared ahead of their definitions
local Declarer = {}
Declarer.__index = Declarer

---@param struct Struct
---@return string
local function tag_of(struct)
  return types.struct_word(struct, "tag") or types.struct_word(struct, "typedef") --[[@as string]]
end

---A struct that does not change has one name and one declaration.
---@param struct Struct
---@return Struct
local function representative(struct)
  local own_name = struct.lineage.versioned or struct.typedef or struct.tag
  return own_name and struct or struct.lineage.first
end

---@param struct Struct
function Declarer:alias(struct)
  local typedef, tag = types.struct_word(struct, "typedef"), types.struct_word(struct, "tag")
  if tag then
    self.out:line("#define %s %s", tag, tag_of(struct.layout))
  end
  if typedef and typedef ~= tag then
    self.out:line("typedef %s %s;", types.struct_name(struct.layout), typedef)
  end
end

---Makes a struct's name usable behind a pointer.
---@param struct Struct
function Declarer:announce(struct)
  struct = representative(struct)
  if
    struct.lineage.scope ~= self.family.scope
    or self.defined[struct]
    or self.announced[struct]
  then
    return
  end
  self.announced[struct] = true
  local typedef, keyword = types.struct_word(struct, "typedef"), struct.keyword
  if struct.layout ~= struct then
    self:announce(struct.layout)
    self:alias(struct)
  elseif typedef then
    self.out:line("typedef %s %s %s;", keyword, tag_of(struct), typedef)
  else
    self.out:line("%s %s;", keyword, tag_of(struct))
  end
end

---@param type CType
---@param complete boolean whether what it holds by value must be defined, not only named
function Declarer:require(type, complete)
  types.each_named(type, function(named, by_value)
    local entity = named.entity
    if entity.kind == "typedef" then
      self:typedef(entity)
      self:require(entity.type, complete and by_value)
    elseif entity.kind == "struct" and complete and by_value then
      self:struct(entity)
    elseif entity.kind == "struct" then
      self:announce(entity)
    end
  end)
end

---@param typedef Typedef
function Declarer:typedef(typedef)
  if self.defined[typedef] or self.family.scope.types[typedef.name] ~= typedef then
    return
  end
  self.defined[typedef] = true
  self:require(typedef.type, typedef.type.kind == "array" or typedef.type.kind == "record")
  local target = typedef.type.to
  if typedef.doc then
    self.out:blank()
    self.out:comment(typedef.doc)
  end
  if target and target.kind == "function" and not (typedef.type.const or typedef.type.atomic) then
    local params = types.spell_params(target, HEADER)
    self.out:signature("typedef ", target.returns, ("(*%s)"):format(typedef.name), params, ";")
  else
    self.out:line("typedef %s;", types.spell(typedef.type, typedef.name, HEADER))
  end
end

---@param member Member
function Declarer:member(member)
  local choice = member.when and describe.choice(member)
  self.out:comment(choice or member.doc)
  if member.is_slot then
    local name = ("(*%s)"):format(types.portable(member.name))
    self.out:signature("", member.returns, name, types.spell_params(member.type.to, HEADER), ";")
  else
    self.out:line("%s;", types.spell_field(member, HEADER))
  end
end

---@param struct Struct
function Declarer:struct(struct)
  struct = representative(struct)
  if struct.lineage.scope ~= self.family.scope or self.defined[struct] then
    return
  elseif struct.layout ~= struct then
    self:struct(struct.layout)
    self:announce(struct)
    self.defined[struct] = true
    return
  end
  for _, member in ipairs(struct.members) do
    self:require(member.type, true)
  end
  self.defined[struct] = true
  local out, keyword = self.out, struct.keyword
  local typedef = not self.announced[struct] and types.struct_word(struct, "typedef")
  out:blank()
  out:comment(struct.lineage.doc)
  if typedef and not types.struct_word(struct, "tag") then
    out:open("typedef %s {", keyword)
  else
    out:open("%s%s %s {", typedef and "typedef " or "", keyword, tag_of(struct))
  end
  local list = struct.keyword == "struct" and arms.of(struct) or {}
  for _, member in ipairs(struct.members) do
    if member == list[1] then
      out:open("union {")
    end
    self:member(member)
    if member == list[#list] then
      out:close("};")
    end
  end
  out:close(typedef and ("} %s;"):format(typedef) or "};")
  out:blank()
end

---@param enum Enum
function Declarer:enum(enum)
  local out, name = self.out, types.at_version(enum.name, enum.since)
  out:blank()
  out:comment(enum.doc)
  out:open(name:find(" ") and name .. " {" or "typedef enum {")
  for _, enumerator in ipairs(enum.enumerators) do
    out:line("%s = %d,", enumerator.name, enumerator.value)
  end
  out:close(name:find(" ") and "};" or ("} %s;"):format(name))
  for _, version in ipairs(enum.name:find("{") and self.family.versions or {}) do
    local alias = types.at_version(enum.name, version.number)
    if version.number > enum.since and name:find(" ") then
      out:line("#define %s %s", alias:match(" (.*)"), name:match(" (.*)"))
    elseif version.number > enum.since then
      out:line("typedef %s %s;", name, alias)
    end
  end
end

---Where the spec's name for a type has no {N} and the type changes, that name is one version's.
function Declarer:plain_names()
  local family, words = self.family, {}
  for _, lineage in ipairs(family.scope.lineages) do
    for _, which in ipairs(lineage.versioned and { "typedef", "tag" } or {}) do
      local name = lineage[which]
      if name and not name:find("{") and not (which == "tag" and name == lineage.typedef) then
        table.insert(words, { name = name, lineage = lineage, which = which })
      end
    end
  end
  if #words == 0 then
    return
  end
  local out, abi = self.out, ("TENON_%s_ABI"):format(family.name)
  out:blank()
  out:comment(
    ("Names without a version mean v%d, or the version that %s is."):format(
      family.versions[1].number,
      abi
    )
  )
  for i, version in ipairs(family.versions) do
    out:line(
      i == 1 and "#if !defined(%s) || %s == %d" or "#elif %s%s == %d",
      i == 1 and abi or "",
      abi,
      version.number
    )
    for _, word in ipairs(words) do
      local struct = word.lineage.at_version[version.number]
      if struct then
        out:line("#define %s %s", word.name, types.struct_word(struct, word.which))
      end
    end
  end
  out:line('#else\n#error "%s is not a version of %s"\n#endif', abi, family.name)
end

---@param out Writer
---@param family Family
return function(out, family)
  local scope = family.scope
  local declarer =
    setmetatable({ out = out, family = family, defined = {}, announced = {} }, Declarer)
  if scope.has_atomics then
    out:comment("C++ has no _Atomic. It sees the plain type, which has the same layout.")
    out:line(
      "#ifdef __cplusplus\n#define TENON_ATOMIC\n#else\n#define TENON_ATOMIC _Atomic\n#endif"
    )
    out:blank()
  end
  for _, constant in ipairs(scope.constants) do
    local value = constant.expression --[[@as string]]
    if constant.doc then
      out:blank()
      out:comment(constant.doc)
    end
    out:line(
      value:find("^[%w_.]+$") and "#define %s %s"
        or value:find('^".*"$') and "#define %s %s"
        or "#define %s (%s)",
      constant.name,
      value
    )
  end
  for _, enum in ipairs(scope.enums) do
    declarer:enum(enum)
  end
  out:blank()
  for _, tag in ipairs(scope.tags) do
    out:line("%s;", tag)
  end
  for _, typedef in ipairs(scope.typedefs) do
    declarer:typedef(typedef)
  end
  for _, version in ipairs(family.versions) do
    out:blank()
    out:comment(("Version %d. %s"):format(version.number, version.doc or ""))
    local others = lists.map(scope.lineages, function(lineage)
      return lineage ~= family.table and lineage.at_version[version.number] or nil
    end)
    for _, struct in ipairs(lists.extend(others, { version.table })) do
      declarer:struct(struct)
    end
  end
  declarer:plain_names()
end
