-- Reads the members of a struct, a union or the table, as a spec would declare them.
local Index = require("tenon.import.index")
local Tokens = require("tenon.c.tokens")
local attributes = require("tenon.c.attributes")
local lists = require("tenon.lists")
local placement = require("tenon.import.placement")
local types = require("tenon.c.types")

local member_reader = {}

---@param collector Collector
---@param declared Declared
---@param is_table boolean
---@return DraftMember?
local function read_member(collector, declared, is_table)
  local pointer = collector.index:strip(declared.type)
  local target = is_table
    and not pointer.atomic
    and pointer.to
    and collector.index:strip(pointer.to)
  local is_slot = target and target.kind == "function" or false
  local inner = not declared.name
    and not declared.width
    and collector.index:find(declared.type.name or "")
  if inner and (inner.tag or inner.keyword == "enum") then
    return nil -- It declares a type, and no member.
  end
  return {
    name = declared.name,
    declared = declared.type,
    type = collector:type(is_slot and target or declared.type, true),
    bits = declared.width and collector:value(declared.width),
    is_slot = is_slot,
  }
end

---@param collector Collector
---@param statement Statement
---@param is_table boolean
---@return DraftMember[]
local function read_statement(collector, statement, is_table)
  collector.place = statement
  local list, problem = Index.parse(statement.text)
  if not list then
    collector:cannot("a spec cannot describe '%s': %s", statement.text, problem)
  elseif is_table and not collector.index.is_cxx and statement.text:find("%) ?%( ?%)$") then
    collector:doubt("'%s' does not declare its parameters: write them in", statement.text)
  end
  return lists.map(list or {}, function(declared)
    local member = read_member(collector, declared, is_table)
    return member and lists.copy(member, { doc = collector.job.comments:of(statement) })
  end)
end

---A member of the table that cannot be described keeps its place, as a plain pointer.
---@param collector Collector
---@param statement Statement
---@return DraftMember[]
local function read_table_statement(collector, statement)
  local described, result = pcall(read_statement, collector, statement, true)
  if described then
    return result
  end
  local name = Index.declared_name(statement.text)
  local failure = result --[[@as Fault]]
  if not (name and failure.definition) then
    error(failure, 0)
  end
  collector:doubt(
    "%s is drafted as a plain pointer: %s. Check that it is the same in every version",
    name,
    failure.fault
  )
  local pointer = { kind = "pointer", to = { kind = "named", name = "void" } }
  return { { name = name, declared = pointer, type = pointer, is_slot = false } }
end

---@param collector Collector
---@param definition Definition
---@return DraftMember[]
function member_reader.read(collector, definition)
  local members, name = {}, definition.tag and definition.name or "a " .. definition.keyword
  local own, problem = Tokens.parse(definition.attributes, function(tokens)
    return attributes.take(tokens, {})
  end)
  collector.place = definition
  if definition.problem or not own then
    collector:cannot("a spec cannot describe %s: %s", name, definition.problem or problem)
  end
  for _, statement in ipairs(definition.members) do
    local is_table = definition == collector.job.definition
    lists.extend(
      members,
      is_table and read_table_statement(collector, statement)
        or read_statement(collector, statement, false)
    )
  end
  collector.place = definition
  if #members == 0 then
    collector:cannot("%s has no members", name)
  end
  placement.apply(collector, definition, own --[[@as Placement]], members)
  for _, member in ipairs(members) do
    member.text = types.spell_field(member)
  end
  return members
end

---A spec knows each member by a name: an anonymous one by the first inside it.
---@param collector Collector
---@param members DraftMember[]
---@return DraftMember[] members
function member_reader.name_all(collector, members)
  for i, member in ipairs(members) do
    if member.bits == 0 then
      collector:cannot("a spec cannot describe a bit-field of no width")
    elseif member.bits and not member.name then
      member.name = "padding" .. i
      member.text = types.spell_field(member)
    elseif not member.name then
      local parsed = Index.parse(member.text)
      local name = parsed and types.first_name(parsed[1].type)
      if not name then
        collector:cannot("a member has no name")
      end
      member.name = name --[[@as string]]
    end
  end
  return members
end

return member_reader
