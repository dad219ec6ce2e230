-- Drafts v<N>.lua: all that was collected, or what of it differs from the spec so far.
local Page = require("tenon.import.page")
local lists = require("tenon.lists")
local parser = require("tenon.c.parser")
local types = require("tenon.c.types")

local version = {}

---@class Drafter
---@field job ImportJob
---@field page Page
---@field scope? Scope the spec so far
local Drafter = {}
Drafter.__index = Drafter

---@param name string
---@return any
function Drafter:known_type(name)
  return self.scope and (self.scope:find_type(name))
end

---Whether the spec lacks a value. One that it has cannot change, since it holds for all versions.
---@param constant { name: string, text?: string, value?: integer }
---@return boolean
function Drafter:is_new(constant)
  local known = self.scope and self.scope:find("values", constant.name)
  local function shown(value, text)
    return value or (text or ""):match('^".*')
  end
  local old, new =
    known and shown(known.value, known.expression), shown(constant.value, constant.text)
  if known and old and new and old ~= new then
    local message = "%s changes from %s to %s, but a value holds for all versions: give the new one"
      .. " another name, and renumber whatever carries it"
    self.page:todo(message, constant.name, old, new)
  end
  return not known
end

---@param enum DraftEnum
function Drafter:enum(enum)
  local known = self:known_type(enum.name)
  local fresh = lists.map(enum.values, function(each)
    return self:is_new(each) and ("%s = %d"):format(each.name, each.value) or nil
  end)
  if known and self.scope.types[enum.name] ~= known then
    for _, text in ipairs(fresh) do
      self.page:declare("constant", text)
    end
  elseif fresh[1] then
    local entries = lists.extend(
      { Page.attribute("doc", not known and enum.doc or nil) },
      lists.map(fresh, Page.quote)
    )
    self.page:declare_list("enum", enum.name, entries)
  end
end

---The types that the spec does not have yet.
---@param collected Collected
function Drafter:types(collected)
  local page = self.page
  for _, external in ipairs(collected.externals) do
    if not self:known_type(external.name) then
      local include = Page.attribute("include", external.include)
      page:declare("external", external.name, include, Page.attribute("like", external.like))
    end
  end
  page:blank()
  for _, enum in ipairs(collected.enums) do
    self:enum(enum)
  end
  page:blank()
  for _, typedef in ipairs(collected.typedefs) do
    if not self:known_type(typedef.name) then
      page:declare("typedef", typedef.text, Page.attribute("doc", typedef.doc))
    end
  end
  for _, record in ipairs(collected.records) do
    if not record.lineage then
      page:open(record.definition.keyword, record.name)
      page:set("doc", record.doc)
      page:set("tag", record.tag)
      for _, member in ipairs(record.members) do
        self:member(member)
      end
      page:close()
    end
  end
  page:blank()
end

---@param member DraftMember
---@param after? string an attribute
function Drafter:member(member, after)
  local word = member.is_slot and "slot" or "field"
  self.page:declare(word, member.text, Page.attribute("doc", member.doc), after)
end

---@param collected Collected
function Drafter:constants(collected)
  local fresh = lists.map(collected.constants, function(constant)
    return self:is_new(constant) and constant or nil
  end)
  self.page:blank()
  if fresh[1] then
    self.page:comment("The header's constants. Keep those that plugins and hosts need.")
  end
  for _, constant in ipairs(fresh) do
    self.page:declare("constant", ("%s = %s"):format(constant.name, constant.text))
  end
end

---@param job ImportJob
---@param text string
---@param scope Scope
---@return CType
local function bind(job, text, scope)
  local site = { version = job.number, at = { file = job.compiler.header } }
  return scope:bind(assert(parser.declaration(text, true)).type, site)
end

---The structs that a type names. `props_v1_t` and `props_v{N}_t` differ here, even before any edit.
---@param type CType
---@return string
local function structs_in(type)
  local names = {}
  types.each_named(type, function(named)
    names[#names + 1] = named.entity.lineage and ("%p"):format(named.entity)
  end)
  return table.concat(names, " ")
end

---@param member DraftMember
---@param old Member
---@param carried Family
---@return boolean
function Drafter:is_unchanged(member, old, carried)
  local values = #lists.keys(member.text:find("enum {") and carried.scope.values)
  local type = bind(self.job, member.text, carried.scope)
  for i, param in ipairs(member.is_slot and type.params or {}) do
    local name = old.params[i] and old.params[i].name
    if param.name and name ~= param.name and name ~= "arg" .. i then
      return false
    end
    local length = old.params[i] and old.params[i].length
    local before, now = length and carried.scope:evaluate(length), tonumber(param.type.bound)
    if before and now and before ~= now then
      return false
    end
  end
  local old_type = old.is_slot and old.type.to or old.type
  return types.fields_identity { { type = type, bits = member.bits } }
      == types.fields_identity { { type = old_type, bits = old.bits } }
    and structs_in(type) == structs_in(old_type)
    and values == #lists.keys(member.text:find("enum {") and carried.scope.values)
end

---The most members that can stay where they are: the longest run in their old order.
---@param members DraftMember[]
---@param position table<string, integer> the old places of those that are kept
---@return table<string, boolean>
local function unmoved(members, position)
  local runs, longest = {}, { length = 0 }
  for _, member in ipairs(members) do
    local place, before = position[member.name], { length = 0 }
    for _, run in ipairs(place and runs or {}) do
      before = run.place < place and run.length > before.length and run or before
    end
    if place then
      runs[#runs + 1] =
        { name = member.name, place = place, length = before.length + 1, before = before }
      longest = runs[#runs].length > longest.length and runs[#runs] or longest
    end
  end
  local names = {}
  while longest.name do
    names[longest.name], longest = true, longest.before
  end
  return names
end

---@class DraftEdit
---@field member? DraftMember
---@field after? string
---@field restated? boolean
---@field removed? Member
---@field same? boolean only its place changes

---@param record DraftRecord
---@param carried Family the spec with a next version that changes no member
---@return DraftEdit[]
function Drafter:edits(record, carried)
  local old = carried.scope.types[record.lineage.name].at_version[self.job.number]
  local present, position, edits, last_kept = lists.by_name(record.members), {}, {}, 0
  for i, member in ipairs(old.members) do
    local kept = present[member.name] and present[member.name].is_slot == member.is_slot
    position[member.name] = kept and i or nil
    edits[#edits + 1] = not kept and { removed = member } or nil
  end
  for i, member in ipairs(record.members) do
    last_kept = position[member.name] and i or last_kept
  end
  local stays = unmoved(record.members, position)
  for i, member in ipairs(record.members) do
    local restated = position[member.name] ~= nil
    local same = restated and self:is_unchanged(member, old.by_name[member.name], carried)
    local after = i <= last_kept
      and not stays[member.name]
      and (Page.attribute("after", i > 1 and record.members[i - 1].name or nil) or "after = false")
    if after or not same then
      table.insert(
        edits,
        { member = member, after = after or nil, restated = restated, same = same }
      )
    end
  end
  return edits
end

---@param edits DraftEdit[]
function Drafter:write_edits(edits)
  for _, edit in ipairs(edits) do
    local member = edit.member
    if not member then
      self.page:declare("remove", edit.removed.name)
    elseif edit.restated then
      local text = edit.same and member.name or member.text
      local bare = { name = member.name, type = member.type, is_slot = member.is_slot, text = text }
      self:member(bare, edit.after)
    else
      self:member(member, edit.after)
    end
    for _, param in
      ipairs(
        member and edit.restated and not edit.same and member.is_slot and member.type.params or {}
      )
    do
      if not param.name then
        local message = "parameters of %s have no names, so they match the last version's by"
          .. " position: name them in both if that is wrong"
        self.page:todo(message, member and member.name)
        break
      end
    end
  end
end

---@param job ImportJob
---@param collected Collected
---@return Drafter
local function start(job, collected)
  local drafter = { job = job, page = Page.new(), scope = job.base and job.base.scope }
  setmetatable(drafter, Drafter)
  local source = ("Drafted from %s in %s."):format(job.table, job.compiler.header:match("[^/]*$"))
  drafter.page:comment(
    source
      .. " C does not say what a plugin does with a pointer: list those that it writes through in each new slot's 'out' or 'inout'."
  )
  for _, doubt in ipairs(collected.doubts) do
    drafter.page:todo("%s", (doubt:gsub("%s+", " ")))
  end
  drafter.page:blank()
  return drafter
end

---@param job ImportJob
---@param collected Collected
---@return Page
function version.first(job, collected)
  local drafter = start(job, collected)
  drafter:types(collected)
  for _, member in ipairs(collected.table.members) do
    drafter:member(member)
  end
  drafter:constants(collected)
  return drafter.page
end

---A next version that has the new types and changes no member, to compare members with.
---@param job ImportJob
---@param collected Collected
---@return Page
function version.carried(job, collected)
  local drafter = start(job, collected)
  drafter:types(collected)
  return drafter.page
end

---A typedef holds for all versions, so where the header changes one, its users must spell it out.
---@param job ImportJob
---@param collected Collected
---@param carried Family
---@return string? name of the first such typedef
function version.changed_typedef(job, collected, carried)
  for _, typedef in ipairs(collected.typedefs) do
    local known = carried.scope:find_type(typedef.name)
    local type = job.base.scope:find_type(typedef.name) and known.type
    if type and types.identity(type) ~= types.identity(bind(job, typedef.text, carried.scope)) then
      return typedef.name
    end
  end
end

---@param job ImportJob
---@param collected Collected
---@param carried Family
---@return Page
function version.next(job, collected, carried)
  local drafter = start(job, collected)
  local page, c_name = drafter.page, collected.table.c_name
  if job.named_version and job.named_version ~= job.number then
    page:todo(
      "the header calls this v%d, and the spec's next is v%d",
      job.named_version,
      job.number
    )
  elseif drafter:known_type(c_name) ~= job.base.table then
    page:add(("version { %s }"):format(Page.attribute("table", c_name)))
  end
  page:blank()
  drafter:types(collected)
  for _, record in ipairs(collected.records) do
    local edits = record.lineage and not record.fixed and drafter:edits(record, carried) or {}
    if edits[1] then
      -- A todo cannot stand inside a struct, and only a slot's edit makes one.
      page:open(record.definition.keyword, record.name)
      drafter:write_edits(edits)
      page:close()
    end
  end
  drafter:write_edits(drafter:edits(collected.table, carried))
  drafter:constants(collected)
  return page
end

return version
