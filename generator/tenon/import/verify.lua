-- Holds a draft, once the generator has resolved it, against the compiler.
local Index = require("tenon.import.index")
local lists = require("tenon.lists")

local verify = {}

---@param compiler Compiler
---@param c_name string
---@param struct Struct
---@return string? problem nil also while the compiler has yet to answer
local function mismatch(compiler, c_name, struct)
  local problem = nil
  local function compare(what, expression, drafted)
    local measured = compiler:value(expression)
    if measured and measured ~= drafted then
      problem = problem
        or ("the compiler gives %s as %d, and a spec as %d"):format(what, measured, drafted)
    end
  end
  local function compare_fields(fields, path, base)
    for _, field in ipairs(fields) do
      local name, type = field.name and not field.anonymous and path .. field.name, field.type
      if field.offset and name then
        local offset = ("__builtin_offsetof(%s, %s)"):format(c_name, name)
        compare("the offset of " .. name, offset, base + field.offset)
      end
      if field.offset and name and field.size > 0 then
        compare("the size of " .. name, ("sizeof(((%s *)0)->%s)"):format(c_name, name), field.size)
      end
      while type.of do
        name, type = name .. "[0]", type.of
      end
      if type.fields and field.offset then
        compare_fields(type.fields, name and name .. "." or path, base + field.offset)
      end
    end
  end
  compare_fields(struct.members, "", 0)
  compare("its size", ("sizeof(%s)"):format(c_name), struct.size)
  compare("its alignment", ("__alignof__(%s)"):format(c_name), struct.align)
  return problem
end

---A struct that is not drafted, without the members that the header knows by other names.
---@param struct Struct
---@param definition Definition
---@return Struct
local function outline(struct, definition)
  local members = {}
  for _, statement in ipairs(definition.members) do
    for _, declared in ipairs(Index.parse(statement.text) or {}) do
      local member = not declared.width and struct.by_name[declared.name]
      members[#members + 1] = member and lists.copy(member, { type = {} }) or nil
    end
  end
  return lists.copy(struct, { members = members })
end

---The records whose layout in the draft is not the header's, with why.
---@param job ImportJob
---@param collected Collected
---@param family Family
---@return table<Definition, string>
function verify.layouts(job, collected, family)
  local problems = {}
  for _, record in ipairs(lists.extend({ collected.table }, collected.records)) do
    local lineage = family.scope:find_type(record.name)
    local struct = record.fixed and outline(record.fixed, record.definition)
      or lineage and lineage.at_version and lineage.at_version[job.number]
    local problem = not (struct and struct.size) and "a spec cannot lay it out"
      or mismatch(job.compiler, record.c_name, struct)
    local definition = record.definition
    local cause = record.fixed and ", which has another type under that name" or ""
    problems[definition] = problem
        and ("%s:%d: %s: %s%s"):format(
          definition.file.path,
          definition.line,
          record.c_name,
          problem,
          cause
        )
      or problems[definition]
  end
  return problems
end

return verify
