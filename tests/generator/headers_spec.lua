-- A spec that leaves things out is refused with the fix, or else its shims are right. Each run
-- derives a spec from two invented headers and leaves out facts at random. It adds only those that
-- the errors ask for, and then makes real calls under ASan.
local callers = require("generator.callers")
local library = require("generator.library")
local shell = require("support.shell")
local spec = require("support.spec")

local RUNS = require("support.fuzz")(4)
local FIRST_SEED = tonumber(os.getenv("TENON_FUZZ_SEED")) or 1

local function quoted(list, word)
  local items = {}
  for i, item in ipairs(list) do
    items[i] = ("%s%q"):format(word, item)
  end
  return items
end

local derive = {}

-- Each header whole, with {N} for its version.
function derive.pasting(invented)
  local files = {}
  for version = 1, 2 do
    local enums, structs, slots = library.declarations(invented, version)
    local lines = {}
    for _, enum in ipairs(enums) do
      table.insert(
        lines,
        ("enum %q { %s }"):format(enum.name, table.concat(quoted(enum.values, ""), ", "))
      )
    end
    for _, struct in ipairs(structs) do
      local fields = table.concat(quoted(struct.fields, "field "), ",\n  ")
      table.insert(lines, ("struct %q {\n  %s,\n}"):format(struct.name, fields))
    end
    table.insert(lines, table.concat(quoted(slots, "slot "), "\n"))
    files[version] = table.concat(lines, "\n"):gsub("_v%d_t", "_v{N}_t")
  end
  return files
end

function derive.importing(invented, folder)
  local files = {}
  for version = 1, 2 do
    local header = ("v%d.h"):format(version)
    shell.write(folder .. "/" .. header, library.header(invented, version))
    local type, target = ("lib_v%d_t"):format(version), version == 1 and "-o" or "--after"
    local draft = shell.run {
      os.getenv("TENON_GEN"),
      "import",
      header,
      "--table",
      type,
      target,
      "lib",
      cwd = folder,
    }
    assert.equal("", draft.err)
    draft = version == 1 and shell.read(folder .. "/lib/v1.lua") or draft.out
    -- Notes go, as a user would delete them. A `todo` stays.
    files[version] = draft:gsub(" *%-%-[^\n]*\n", "")
  end
  return files
end

-- Adds an attribute to the declaration of `word` whose C matches `pattern`.
local function attach(text, word, pattern, attribute)
  for _, literal in ipairs { '"[^"]*"', "%[%[.-%]%]" } do
    for c, after in text:gmatch(word .. " (" .. literal .. ")()") do
      if c:find(pattern) then
        local rest = text:sub(after)
        rest = rest:find("^ {") and (" { %s,%s"):format(attribute, rest:sub(3))
          or (" { %s }%s"):format(attribute, rest)
        return text:sub(1, after - 1) .. rest
      end
    end
  end
end

local function apply(files, fact, way)
  local text, whole = files[fact.version], "%f[%w]" .. fact.owner .. "%f[%W]"
  if fact.kind == "remove" and way == "pasting" then
    text = attach(text, "struct", whole, ("remove %q { %s }"):format(fact.subject, fact.text))
  elseif fact.kind == "remove" then
    text = attach(text, "remove", '"' .. fact.subject .. '"', fact.text)
  elseif fact.kind ~= "order" then
    text = attach(text, fact.kind, whole, fact.text)
  elseif way == "pasting" then
    text = attach(text, "field", whole, fact.text) or attach(text, "slot", whole, fact.text)
  end
  files[fact.version], fact.stated = assert(text, fact.text), true
end

local function asks_for(line, fact)
  return line:find("%f[%w]" .. fact.subject .. "%f[%W]") and line:find(fact.word, 1, true)
end

-- Gives the errors of the spec as it stands.
local function generate(invented, files, folder)
  local family = 'family "lib" { table = "lib_v{N}_t", symbol = "libPlugin_v{N}", result = { %s } }'
  local result = ("type = %q, %s"):format(invented.result.type, invented.result.family)
  shell.write(folder .. "/spec/family.lua", family:format(result))
  shell.write(folder .. "/spec/v1.lua", files[1])
  shell.write(folder .. "/spec/v2.lua", files[2])
  return spec.generate(folder).err
end

local function repair(invented, files, folder, way)
  local errors = generate(invented, files, folder)
  while errors ~= "" do
    local wanted = {}
    for line in errors:gmatch("[^\n]+") do
      local is_fixable = false
      for _, fact in ipairs(invented.facts) do
        wanted[fact] = wanted[fact] or not fact.stated and asks_for(line, fact)
        is_fixable = is_fixable or not fact.stated and asks_for(line, fact)
      end
      assert(is_fixable, ("%s: this names no fix: %s"):format(folder, line))
    end
    for _, fact in ipairs(invented.facts) do
      if wanted[fact] then
        apply(files, fact, way)
      end
    end
    errors = generate(invented, files, folder)
  end
end

for _, way in ipairs { "pasting", "importing" } do
  for seed = FIRST_SEED, FIRST_SEED + RUNS - 1 do
    it(("holds by %s, for the library of seed %d"):format(way, seed), function()
      math.randomseed(seed, #way)
      local invented, folder = library.invent(false), shell.scratch()
      local files = derive[way](invented, folder)
      for _, fact in ipairs(invented.facts) do
        if math.random(2) == 1 then
          apply(files, fact, way)
        end
      end
      repair(invented, files, folder, way)
      shell.write(folder .. "/main.c", callers(invented))
      local flags = "-fsanitize=address,undefined"
      spec.compile(
        folder,
        { "gcc", flags, "-fno-sanitize-recover=all", "main.c", "out/lib_shims.c" }
      )
      local env = { ASAN_OPTIONS = "detect_stack_use_after_return=1" }
      local result = shell.run { "./a.out", cwd = folder, env = env }
      assert.equal(0, result.status, ("%s/main.c:\n%s%s"):format(folder, result.out, result.err))
      shell.remove(folder)
    end)
  end

  it("refuses an enum whose values move, by " .. way, function()
    math.randomseed(FIRST_SEED)
    local invented, folder = library.invent(true), shell.scratch()
    local files = derive[way](invented, folder)
    for _, fact in ipairs(invented.facts) do
      apply(files, fact, way)
    end
    assert.matches("LIB_WRITE.*another name", generate(invented, files, folder))
    shell.remove(folder)
  end)
end
