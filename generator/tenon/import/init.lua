-- Drafts a version from a C or C++ header.
--
-- The compiler preprocesses the header, the spec's own parser reads the declarations, and the
-- generator resolves the draft, whose layouts the compiler must then confirm. An attempt that
-- learns something on the way (a number, a struct that must stay opaque) is simply made again.
local Comments = require("tenon.import.comments")
local Compiler = require("tenon.import.compiler")
local Diagnostics = require("tenon.diagnostics")
local Index = require("tenon.import.index")
local collect = require("tenon.import.collect")
local draft_family = require("tenon.import.family")
local fault = require("tenon.import.fault")
local files = require("tenon.files")
local lfs = require("lfs")
local lists = require("tenon.lists")
local macros = require("tenon.import.macros")
local plan = require("tenon.plan")
local resolve = require("tenon.resolve")
local scan = require("tenon.import.scan")
local verify = require("tenon.import.verify")
local version = require("tenon.import.version")

---@class ImportRequest
---@field header string
---@field flags string[] for the preprocessor
---@field table string its C name
---@field name? string the family's
---@field base? Family the spec to continue

---@class ImportJob: ImportRequest
---@field name string
---@field compiler Compiler
---@field index Index
---@field comments Comments
---@field macros table[]
---@field definition Definition the table's
---@field own table<string, boolean> the paths of the header, and of the file with the table
---@field number integer the version to draft
---@field named_version? integer the one in the table's name
---@field opaque table<Definition, string> the structs that a spec cannot describe, with why
---@field spelt_out table<string, boolean> typedefs that differ from the spec's

---@class Draft
---@field number integer
---@field version string the text of v<N>.lua
---@field family? string the text of family.lua, for a first version

local STAGE = "the draft"

---@param index Index
---@param name string
---@return string name with `struct`, if it was only a tag
---@return Definition
local function find_table(index, name)
  name = name:gsub("%s+", " ")
  local is_typedef = index.typedefs[name] and not index.typedefs[name].is_tag
  name = not is_typedef and index.definitions["struct " .. name] and "struct " .. name or name
  local definition = index:find(name)
  if not definition then
    local hint = Diagnostics.new():suggest(name, lists.copy(index.typedefs, index.definitions))
    fault("the header defines no struct '%s'%s", name, index.typedefs[name] and "" or hint)
  elseif definition.keyword ~= "struct" then
    fault("'%s' is no struct", name)
  end
  return name, definition --[[@as Definition]]
end

---An empty last file is the one that a shell has just made for the draft.
---@param base Family
---@return integer
local function next_number(base)
  local last = base.versions[#base.versions]
  return last.number + (lfs.attributes(last.at.file, "size") == 0 and 0 or 1)
end

---Copies the spec so far into the scratch folder, with its imports beside it.
---@param job ImportJob
local function stage_base(job)
  local base = job.base --[[@as Family]]
  for _, name in ipairs(files.list(base.folder) or {}) do
    if name == "family.lua" or name:find("^v%d+%.[cl]u?a?$") then
      job.compiler:write(STAGE .. "/" .. name, files.read_text(base.folder .. "/" .. name) or "")
    end
  end
  for _, import in ipairs(base.imports) do
    local folder = import.folder:find("^/") and import.folder
      or lfs.currentdir() .. "/" .. import.folder
    lfs.link(folder, job.compiler.folder .. "/" .. folder:match("[^/]*$"), true)
  end
end

---@param request ImportRequest
---@param compiler Compiler
---@return ImportJob
local function prepare(request, compiler)
  local scanned = scan.read(compiler:read())
  local index = Index.new(scanned.tokens, compiler.is_cxx)
  local name, definition = find_table(index, request.table)
  local digits = name:match("%f[%a][vV]([1-9]%d?%d?%d?)%f[%D]")
    or name:match("%lV([1-9]%d?%d?%d?)%f[%D]")
  local stem =
    name:match("%S+$"):gsub("_[st]$", ""):gsub("_?[vV]" .. (digits or "%z"), ""):gsub("^[_%d]+", "")
  local own = lists.set { scanned.header.path, definition.file.path }
  local job = lists.copy(request --[[@as ImportJob]], {
    name = request.name or stem ~= "" and stem or "plugin",
    table = name,
    compiler = compiler,
    index = index,
    comments = Comments.new(),
    macros = macros.expand(compiler, scanned.macros, own),
    definition = definition,
    own = own,
    number = request.base and next_number(request.base) or tonumber(digits) or 1,
    named_version = tonumber(digits),
    opaque = {},
    spelt_out = {},
  })
  if job.base then
    stage_base(job)
  end
  return job
end

---Has the generator read the spec with this page as its last version.
---@param job ImportJob
---@param page Page
---@return Family family errors and all
---@return Diagnostics
---@return string path the page's
local function try(job, page)
  local path = job.compiler:write(("%s/v%d.lua"):format(STAGE, job.number), page:text(true))
  local diagnostics = Diagnostics.new()
  local family = resolve(job.compiler.folder .. "/" .. STAGE, diagnostics)
  if not family then
    fault(
      "the generator refuses the draft:\n%s",
      diagnostics:text():gsub("[^\n]*/" .. STAGE .. "/", "")
    )
  end
  ---@cast family Family
  return family, diagnostics, path
end

---Marks what the generator says is unexplained. It says so again until the choice is made.
---@param page Page
---@param path string
---@param diagnostics Diagnostics
local function mark_errors(page, path, diagnostics)
  local errors = {}
  for i, found in ipairs(diagnostics.errors) do
    local elsewhere = ("%s:%d: %s"):format(
      found.file:match("[^/]*$"),
      found.line or 1,
      found.message
    )
    local message = (found.file == path and found.message or elsewhere):gsub(
      "%S+/" .. STAGE .. "/",
      ""
    )
    errors[i] = { line = found.file == path and found.line or 0, message = message, order = i }
  end
  table.sort(errors, function(a, b)
    return a.line < b.line or a.line == b.line and a.order < b.order
  end)
  page:annotate(errors)
end

---@param job ImportJob
---@param collected Collected
---@return Page? page nil if it has to be tried again
---@return Page? family_page
local function write(job, collected)
  if not job.base then
    local family_page = draft_family(job, collected)
    job.compiler:write(STAGE .. "/family.lua", family_page:text(true))
    return version.first(job, collected), family_page
  end
  local carried = try(job, version.carried(job, collected))
  local typedef = version.changed_typedef(job, collected, carried)
  if typedef then
    job.spelt_out[typedef] = true
    return nil
  end
  return version.next(job, collected, carried)
end

---The table may be wrong only through another struct, which then gives the better message.
---@param job ImportJob
---@param collected Collected
---@param problems table<Definition, string>
local function give_up_on(job, collected, problems)
  local of_table = problems[job.definition] ---@type string?
  for _, record in ipairs(collected.records) do
    local problem = problems[record.definition]
    if problem then
      job.opaque[record.definition], of_table = problem, nil
    end
  end
  job.opaque[job.definition] = of_table
end

---@param job ImportJob
---@return Draft? draft nil if it has to be tried again
local function attempt(job)
  local finished, collected = pcall(collect, job)
  local failure = not finished and collected --[[@as any]]
  if job.compiler:measure() then
    return nil
  elseif failure and type(failure) == "table" and failure.definition then
    job.opaque[failure.definition] = failure.fault
    return nil
  elseif failure then
    error(failure, 0)
  end
  macros.add(collected, job.macros)
  local page, family_page = write(job, collected)
  if not page then
    return nil
  end
  local family, diagnostics, path = try(job, page)
  verify.layouts(job, collected, family)
  job.compiler:measure()
  local problems = verify.layouts(job, collected, family)
  if next(problems) then
    return give_up_on(job, collected, problems)
  elseif not diagnostics:full() then
    plan(family)
  end
  mark_errors(page, path, diagnostics)
  return { number = job.number, version = page:text(), family = family_page and family_page:text() }
end

---@param request ImportRequest
---@return Draft? draft
---@return string? problem
return function(request)
  local finished, result = pcall(function()
    local compiler <close> = Compiler.new(request.header, request.flags)
    local job = prepare(request, compiler)
    local draft
    repeat
      draft = attempt(job)
    until draft
    return draft
  end)
  if finished then
    return result
  elseif type(result) ~= "table" then
    error(result, 0)
  end
  return nil, result --[[@as Fault]].fault
end
