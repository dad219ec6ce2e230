-- Drafts family.lua: how the table is found, and what its slots return, as far as a header shows.
local Index = require("tenon.import.index")
local Page = require("tenon.import.page")
local builtins = require("tenon.c.builtins")
local lists = require("tenon.lists")
local types = require("tenon.c.types")

-- What such codes are usually called.
local OUTCOMES = {
  { "unsupported", "UNSUPPORTED", "NOT_?SUPP?", "NOT_?IMPL", "UNIMPLEMENTED", "NOSYS" },
  { "out_of_range", "OUT_?OF_?RANGE", "TOO_?BIG", "TOO_?LARGE", "OVERFLOW" },
}

---@param job ImportJob
---@param type? CType
---@param depth integer
---@return boolean
local function leads_to_table(job, type, depth)
  type = type and job.index:strip(type)
  if type and depth > 0 then
    return leads_to_table(job, type.to, depth - 1)
  end
  return type ~= nil and job.index.definitions[type.name] == job.definition
end

---@param job ImportJob
---@param declared Declared
---@param table_name string
---@return { word: string, text: string }?
local function as_lookup(job, declared, table_name)
  local type, number = declared.type, job.named_version or "none"
  local name = (declared.name or ""):gsub("([vV])" .. number .. "%f[%D]", "%1{N}")
  local only = type.params
    and #type.params == 1
    and type.returns.name == "int"
    and type.params[1].type
  local entry = only
      and not (only.to and only.to.const)
      and leads_to_table(job, only, 1)
      and "int %s(%s *table)"
    or only and leads_to_table(job, only, 2) and "int %s(%s **table)"
  if name ~= "" and leads_to_table(job, type, 0) then
    return { word = "symbol", text = name }
  elseif entry and name:lower():find("init") then
    return { word = "entry", text = entry:format(name, table_name) }
  elseif type.params and #type.params == 0 and leads_to_table(job, type.returns, 1) then
    return { word = "entry", text = ("const %s *%s(void)"):format(table_name, name) }
  end
end

---The variables and functions of the header by which a host might find the table.
---@param job ImportJob
---@param table_name string
---@return { word: string, text: string }[]
local function lookups(job, table_name)
  local found = {}
  for _, statement in ipairs(job.index.objects) do
    local wanted = job.own[statement.file.path] and statement.text:gsub("%s*=.*", "")
    for _, declared in ipairs(wanted and Index.parse(wanted) or {}) do
      found[#found + 1] = as_lookup(job, declared, table_name)
    end
  end
  return found
end

---The type that most slots return.
---@param members DraftMember[]
---@return string?
local function usual_result(members)
  local counts, slots, best = {}, 0, nil
  for _, member in ipairs(members) do
    local name = member.is_slot and types.spell(member.type.returns)
    if name and name ~= "void" then
      slots, counts[name] = slots + 1, (counts[name] or 0) + 1
      best = counts[name] > (counts[best] or 0) and name or best
    end
  end
  return best and counts[best] * 2 >= slots and best or nil
end

---@param codes { name: string, value?: integer }[]
---@param patterns string[]
---@param value? integer
---@return string?
local function code_named(codes, patterns, value)
  for _, code in ipairs(codes) do
    for _, pattern in ipairs(patterns) do
      if code.value and code.name:upper():find(pattern) and code.value == (value or code.value) then
        return code.name
      end
    end
  end
end

---@param page Page
---@param job ImportJob
---@param collected Collected
---@return string? unconfirmed the type, if the header has no name for success
local function write_result(page, job, collected)
  local name = usual_result(collected.table.members)
  local basic = name and job.index:strip { kind = "named", name = name }.name or ""
  local enum, codes = job.index.definitions[basic], lists.copy(collected.constants)
  if enum and enum.keyword == "enum" or basic:find("{N}") then
    codes = {}
  elseif
    basic ~= "int"
    and not (basic ~= name and builtins[basic] and builtins[basic].class == "integer")
  then
    return nil
  end
  for _, each in ipairs(collected.enums) do
    lists.extend(
      codes,
      (not enum or enum.enumerators[1] == each.values[1].name) and each.values or {}
    )
  end
  local ok = code_named(codes, { "OK$", "SUCCESS$", "NO_?ERROR$" }, 0)
  if not (ok or enum or basic == "int" or basic:find("{N}")) then
    return nil
  end
  page:add("result = {")
  page:add(("  %s,"):format(Page.attribute("type", name)))
  page:add(("  %s,"):format(Page.attribute("ok", ok or "0")))
  for _, outcome in ipairs(OUTCOMES) do
    local code = code_named(codes, { table.unpack(outcome, 2) })
    page:add((code and '  %s = "%s",' or '  -- %s = "%s",'):format(outcome[1], code or "..."))
  end
  page:add("},")
  return not (ok and (enum or basic == "int" or basic:find("{N}"))) and name or nil
end

---@param job ImportJob
---@param collected Collected
---@return Page
return function(job, collected)
  local page, record = Page.new(), collected.table
  local found = lookups(job, record.name)
  local lookup = found[1] or { word = "symbol", text = job.name .. "_plugin_v{N}" }
  page:open("family", job.name)
  page:set("doc", record.doc)
  page:set("table", record.name)
  page:set("tag", record.tag)
  page:set(lookup.word, lookup.text)
  local unconfirmed = write_result(page, job, collected)
  page:close()
  if #found ~= 1 or lookup.word == "entry" then
    page:todo("the header does not settle how a host finds the table: check '%s'", lookup.word)
  end
  if unconfirmed then
    page:todo(
      "most slots return %s: check that 0 means success, or else remove 'result'",
      unconfirmed
    )
  end
  return page
end
