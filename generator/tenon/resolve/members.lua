-- Applies one version's `slot`, `field` and `remove` to the members of the version before.
local declarations = require("tenon.resolve.declarations")
local lists = require("tenon.lists")
local meanings = require("tenon.resolve.meanings")
local slots = require("tenon.resolve.slots")
local types = require("tenon.c.types")

local members = {}

local MOST_MEMBERS = 4096
local CHANGE_WORDS = {
  "after",
  "clear",
  "default",
  "down",
  "dropped",
  "fill",
  "least_rows",
  "max",
  "missing",
  "never_null",
  "returns",
  "strict",
  "to_newer",
  "to_older",
  "up",
  "wait",
  "was",
}

---@class Edit
---@field scope Scope
---@field struct Struct
---@field is_table boolean
---@field required boolean what `required` is for a slot that does not say
---@field closer? string the slot that closes a context which this version adds
---@field stated table<string, Position> the names that this version has used

---@param edit Edit
---@param name string
---@return integer?
local function position(edit, name)
  for i, member in ipairs(edit.struct.members) do
    if member.name == name then
      return i
    end
  end
end

---@param edit Edit
---@param declaration { at: Position }
---@param word string
---@param name string
local function names_nothing(edit, declaration, word, name)
  local diagnostics = edit.scope.diagnostics
  local hint = diagnostics:suggest(name, edit.struct.by_name)
  local owner = edit.is_table and "the table" or edit.struct.lineage.name
  diagnostics:error(
    declaration.at,
    "%s names '%s', which %s does not have%s",
    word,
    name,
    owner,
    hint
  )
end

---@param edit Edit
---@param declaration Declaration
---@param name string
---@return boolean first
local function claim(edit, declaration, name)
  local earlier = edit.stated[name]
  if earlier then
    local message = "duplicate '%s': this version already states it, on line %d"
    edit.scope.diagnostics:error(declaration.at, message, name, earlier.line)
  end
  edit.stated[name] = earlier or declaration.at
  return not earlier
end

---The member's name, and its C unless the declaration is only a name.
---@param edit Edit
---@param declaration Declaration
---@return string? name
---@return Declared? declared
local function read(edit, declaration)
  local name = declaration.text:match("^%s*([%a_][%w_]*)%s*$")
  if name and edit.struct.by_name[name] then
    return name
  elseif name and edit.struct.previous then
    return names_nothing(edit, declaration, declaration.word, name)
  end
  local declared = declarations.parse(edit.scope, declaration)
  name = declared and (declared.name or types.first_name(declared.type))
  if declared and (not name or name:find("{")) then
    local message = "cannot parse the %s '%s': it needs a type, then a name without {N}"
    edit.scope.diagnostics:error(declaration.at, message, declaration.word, declaration.text)
    return nil
  end
  return name, declared
end

---The member that has a name, which may be inside an anonymous struct or union.
---@param struct Struct
---@param names string[]
---@param except? Member
---@return Member? member
---@return string? name
local function holder_of(struct, names, except)
  local wanted = lists.set(names)
  for _, member in ipairs(struct.members) do
    if member ~= except and wanted[member.name] then
      return member, member.name
    elseif member ~= except and member.anonymous then
      for _, name in ipairs(types.inner_names(member.template)) do
        if wanted[name] then
          return member, name
        end
      end
    end
  end
end

---The carried-over member that a declaration restates, if any.
---@param edit Edit
---@param declaration Declaration
---@param name string
---@param declared? Declared
---@return Member? restated
---@return boolean valid
local function find_restated(edit, declaration, name, declared)
  local was = declaration.attributes.was
  local inner = declared and not declared.name and types.inner_names(declared.type)
  local holder = inner and holder_of(edit.struct, inner)
  was = was or holder and holder.anonymous and holder.name
  was = type(was) == "table" and was[1] or type(was) == "string" and was or name
  local by_name, diagnostics = edit.struct.by_name, edit.scope.diagnostics
  if was ~= name and not by_name[was] then
    names_nothing(edit, declaration, "was", was)
    return nil, false
  elseif was ~= name and by_name[name] then
    diagnostics:error(
      declaration.at,
      "duplicate '%s': remove or rename the earlier one first",
      name
    )
    return nil, false
  elseif by_name[was] and by_name[was].is_slot ~= (declaration.word == "slot") then
    diagnostics:error(declaration.at, "'%s' cannot change between a slot and a field", was)
    return nil, false
  elseif was ~= name and edit.stated[was] then
    return nil, claim(edit, declaration, was)
  end
  return by_name[was], true
end

---@param edit Edit
---@param member Member
---@param declared? Declared
local function state_field(edit, member, declared)
  local change, diagnostics = member.change, edit.scope.diagnostics
  if declared then
    member.template, member.width = declared.type, declared.width
    member.anonymous, member.pinned = not declared.name, nil
  end
  if change.length then
    member.origin.single = change.length == "1" or nil
    member.length = change.length ~= "1" and change.length or nil
  end
  if change.values or change.mask then
    member.values, member.mask = change.values, change.mask
  end
  member.when = member.when or change.when and {}
  if member.template.kind == "function" then
    diagnostics:error(member.at, "'%s' is a function: declare it with slot", member.name)
  elseif change.values and change.mask then
    diagnostics:error(member.at, "'%s' cannot have both values and mask", member.name)
  elseif member.when and (edit.is_table or change.strict or change.to_older or change.to_newer) then
    diagnostics:error(
      member.at,
      "an arm is not for the table, and takes no strict, to_older or to_newer"
    )
  elseif member.when then
    return -- whether it needs a default depends on the values of its tag
  elseif (change.to_older or change.to_newer) and (not member.previous or member.anonymous) then
    local message = "to_older and to_newer are for a named field that the version before has too"
    diagnostics:error(member.at, message)
  elseif change.fill and not (member.previous and member.template.kind == "array") then
    diagnostics:error(member.at, "fill is for an array that the version before has too")
  elseif member.previous and (change.default or change.strict) then
    diagnostics:error(
      member.at,
      "default and strict are for a new field, and '%s' is not",
      member.name
    )
  elseif member.anonymous and not (change.default or "0"):find("^{? ?0 ?}?$") then
    diagnostics:error(member.at, 'the default of an anonymous member can only be "0"')
  elseif edit.struct.previous and not member.previous and not change.default then
    local owner = edit.is_table and "the table" or edit.struct.lineage.name
    local message = "%s gains '%s': add default = \"...\" for when the other side is older, or"
      .. ' was = "..." if it is only renamed'
    diagnostics:error(member.at, message, owner, member.name)
  end
end

---@param edit Edit
---@param declaration Declaration
---@param member Member
---@param restated? Member
local function place(edit, declaration, member, restated)
  local list, after = edit.struct.members, declaration.attributes.after
  local index = restated and position(edit, restated.name)
  if restated then
    table.remove(list, index)
    edit.struct.by_name[restated.name] = nil
  end
  if after == false then
    index = 1
  elseif after and edit.struct.by_name[after] then
    index = position(edit, after) + 1
  elseif after then
    names_nothing(edit, declaration, "after", after)
  end
  for i = #list, 1, -1 do
    index = index or member.when and list[i].when and i + 1
  end
  table.insert(list, index or #list + 1, member)
  edit.struct.by_name[member.name] = member
end

---@param edit Edit
---@param declaration Declaration
local function state(edit, declaration)
  local change, diagnostics = declaration.attributes, edit.scope.diagnostics
  local name, declared = read(edit, declaration)
  if not name or not claim(edit, declaration, name) then
    return
  end
  for _, word in ipairs(not edit.struct.previous and CHANGE_WORDS or {}) do
    if change[word] ~= nil then
      local message = "%s describes a change, but '%s' is in a first version"
      diagnostics:error(declaration.at, message, word, name)
      change[word] = nil
    end
  end
  local restated, valid = find_restated(edit, declaration, name, declared)
  if not valid then
    return
  end
  local names = declared and not declared.name and types.inner_names(declared.type) or { name }
  local holder, taken = holder_of(edit.struct, names, restated)
  if holder then
    local message = "duplicate '%s': a member at %s:%d has that name. Restate or remove that one"
    return diagnostics:error(declaration.at, message, taken, holder.at.file, holder.at.line)
  end
  local is_slot = declaration.word == "slot"
  if name == edit.closer and not restated then
    change.missing = "succeed"
  end
  local member = lists.copy(restated or { is_slot = is_slot, required = is_slot and edit.required })
  member.name, member.at, member.change = name, declaration.at, change
  member.doc, member.origin = change.doc or member.doc, member.origin or member
  if change.required ~= nil then
    member.required = change.required
  end
  if not is_slot then
    state_field(edit, member, declared)
  elseif not slots.state(edit.scope.diagnostics, member, declared, edit.struct.previous ~= nil) then
    return
  end
  place(edit, declaration, member, restated)
  if declared then
    member.written = declaration.text
    edit.struct.listed = lists.extend(edit.struct.listed or {}, { member })
  end
end

---@param edit Edit
---@param declaration Declaration
local function remove(edit, declaration)
  local name, change, struct = declaration.text, declaration.attributes, edit.struct
  local member, diagnostics = struct.by_name[name], edit.scope.diagnostics
  if not member then
    return names_nothing(edit, declaration, "remove", name)
  elseif not member.previous or member.previous.name ~= name or next(member.change) then
    return claim(edit, declaration, name)
  end
  local removal =
    { member = member.previous, version = struct.version, change = change, at = declaration.at }
  local has_value = type(change.dropped) == "string" or member.when and not change.dropped
  if member.is_slot then
    slots.check_removal(diagnostics, removal)
  elseif not has_value or change.missing or change.down or change.returns then
    local message = "'%s' is removed: add dropped = \"...\", and only that, for the older side"
    diagnostics:error(declaration.at, message, name)
    change.dropped = nil
  end
  local arm = member.when and edit.scope.types[member.template.name]
  if arm and arm.holder then
    arm.at_version[struct.version] = nil
  end
  member.origin.removal = removal
  table.insert(struct.removed, removal)
  table.remove(struct.members, position(edit, name))
  struct.by_name[name] = nil
end

---A member as the next version has it, unless that version says otherwise.
---@param member Member
---@return Member
function members.carry(member)
  local carried = lists.copy(member, { previous = member, change = {} })
  carried.written = nil
  carried.params = member.params
    and lists.map(member.params, function(param)
      return lists.copy(param, { previous = param })
    end)
  return carried
end

---@param edit Edit
---@param list Declaration[]
function members.edit(edit, list)
  local struct = edit.struct
  for _, declaration in ipairs(list) do
    if #struct.members >= MOST_MEMBERS and declaration.word ~= "remove" then
      edit.scope.diagnostics:error(declaration.at, "over the limit of %d members", MOST_MEMBERS)
      break
    elseif declaration.word == "remove" then
      remove(edit, declaration)
    else
      state(edit, declaration)
    end
  end
  for _, member in ipairs(struct.members) do
    local counter = member.length and struct.by_name[member.length]
    if member.length and not counter then
      names_nothing(edit, member, "length", member.length)
      member.length = nil
    end
  end
end

---Binds a member's types to what their names mean at `version`.
---@param scope Scope
---@param member Member
---@param version integer
function members.bind(scope, member, version)
  local site = { version = member.pinned or version, at = member.at }
  local type = scope:bind(member.template, site)
  if member.is_slot then
    slots.bind(scope.diagnostics, member, type)
    slots.bind_shapes(scope, member, site)
  else
    member.type, member.bits = type, scope:bit_width(member.width, type, member.at)
  end
  for _, holder in ipairs(member.params or { member }) do
    meanings.mark(member.pinned and member.marked_in or scope, holder, member.at)
  end
  member.marked_in = member.marked_in or scope
end

return members
