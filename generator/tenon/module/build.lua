-- Compiles a family's module, and its suite if it has one. runtime/module/module.h says what one is.
local files = require("tenon.files")
local header = require("tenon.emit.header")
local lists = require("tenon.lists")
local process = require("tenon.process")
local tenon = require("tenon")

local build = {}

local ROOT = files.home .. "/.."
-- An installation has the layer's sources one folder higher than a checkout.
local RUNTIME = ROOT
  .. (files.is_folder(ROOT .. "/runtime/layer") and "/runtime/layer" or "/runtime")

build.SUFFIX, build.SUITE_SUFFIX = ".so", ".suite.so"

---@param folder string
---@return string[]
local function c_files_in(folder)
  return lists.map(files.list(folder) or {}, function(name)
    return name:find("^%w.*%.c$") and folder .. "/" .. name or nil
  end)
end

---A spec's own suite comes first. An edited copy of one of Tenon's specs gets Tenon's.
---@param family Family
---@return string?
local function suite_of(family)
  return lists.map(
    { family.folder .. "/suite", ROOT .. "/suites/" .. family.name },
    function(folder)
      return files.is_folder(folder) and folder or nil
    end
  )[1]
end

---@param family Family
---@param folder string
---@param outputs Output[]
---@return Output[] outputs
local function imported_headers(family, folder, outputs)
  for _, import in ipairs(family.imports) do
    table.insert(outputs, { path = ("%s/%s.h"):format(folder, import.name), text = header(import) })
    imported_headers(import, folder, outputs)
  end
  return outputs
end

---@param family Family
---@param folder string
---@return Output[]
local function generated(family, folder)
  local outputs = lists.map(tenon.emit(family), function(file)
    return { path = folder .. "/" .. file.name, text = file.text }
  end)
  return imported_headers(family, folder, outputs)
end

---Runs the compiler for all of these at once. Its errors go to the user.
---@param jobs { words: string[], last: string }[] `last` is for the shell to expand
---@return boolean
local function compile(jobs)
  local pipes = lists.map(jobs, function(job)
    return assert(io.popen(("${CC:-cc} %s %s >&2"):format(process.line(job.words), job.last)))
  end)
  local succeeded = true
  for _, pipe in ipairs(pipes) do
    succeeded = pipe:close() and succeeded or false
  end
  return succeeded
end

---The files that the compiler says it has read, but for the system's.
---@param depfile string
---@return string[]
local function dependencies(depfile)
  local list = (files.read_text(depfile) or ""):gsub("^[^:]*:", ""):gsub("\\\n", " ")
  local paths = {}
  for path in list:gsub("\\ ", "\0"):gmatch("%S+") do
    table.insert(paths, (path:gsub("\0", " "):gsub("\\#", "#"):gsub("%$%$", "$")))
  end
  return paths
end

---Builds in `work`, an empty folder.
---@param family Family
---@param work string
---@return string[]? libraries their names in `work`
---@return string[]|string inputs what they were made from, or else why they were not
local function libraries(family, work)
  if not os.execute('set -- ${CC:-cc}; command -v "$1" >/dev/null') then
    local advice =
      "there is no C compiler here: set CC, or run `tenon-gen module SPEC_DIR -o DIR` on"
    return nil, advice .. " a machine that has one, copy DIR, and name it in TENON_MODULE_PATH"
  end
  local written, problem = files.write_all(generated(family, work))
  if not written then
    return nil, problem --[[@as string]]
  end

  local stem, suite = work .. "/" .. family.name, suite_of(family)
  local module = lists.extend({ stem .. "_layers.c", stem .. "_shims.c" }, c_files_in(RUNTIME))
  local parts = { { name = family.name .. build.SUFFIX, sources = module } }
  parts[2] = suite and { name = family.name .. build.SUITE_SUFFIX, sources = c_files_in(suite) }
  -- The user is waiting, and -O2 takes half as long again.
  -- stylua: ignore
  local flags = {
    "-O1", "-foptimize-sibling-calls",
    "-c", "-fPIC", "-fno-plt", "-fvisibility=hidden", "-D_GNU_SOURCE=", "-DTENON_LAYERS",
    "-DTENON_LADDERS=2", ('-DTENON_MODULE="%s"'):format(tenon.VERSION), "-MMD", "-MT", "object",
    "-I", work, "-I", family.folder, "-I", RUNTIME, "-I", ROOT,
  }
  local compilations, links = {}, {}
  for i, part in ipairs(parts) do
    links[i] = {
      words = { "-shared", "-pthread", "-o", work .. "/" .. part.name },
      last = "-ldl $CFLAGS $LDFLAGS",
    }
    for _, source in ipairs(part.sources) do
      local object = ("%s/%d.o"):format(work, #compilations + 1)
      local words = lists.extend({ source, "-o", object }, flags)
      table.insert(compilations, { words = words, last = "$CFLAGS" })
      table.insert(links[i].words, object)
    end
  end
  if not (compile(compilations) and compile(links)) then
    return nil,
      ("the module of %s does not compile; CFLAGS and LDFLAGS are passed on"):format(family.name)
  end

  local inputs = lists.extend({ suite }, family.inputs)
  for i = 1, #compilations do
    for _, path in ipairs(dependencies(("%s/%d.d"):format(work, i))) do
      inputs[#inputs + 1] = path:sub(1, #work) ~= work and path or nil
    end
  end
  return lists.map(parts, function(part)
    return part.name
  end),
    lists.extend(inputs, tenon.sources())
end

---Builds the module into a folder, where each library appears whole or not at all.
---@param family Family
---@param folder string it has to exist
---@return string[]? libraries their paths, the module's first
---@return string[]|string inputs as for libraries
function build.into(family, folder)
  local work = process.answer { "mktemp", "-d", "--", folder .. "/.building.XXXXXX" }
  if not work then
    return nil, "cannot write in " .. folder
  end
  local _ <close> = setmetatable({}, {
    __close = function()
      process.answer { "rm", "-rf", "--", work }
    end,
  })
  local names, inputs = libraries(family, work)
  if not names then
    return nil, inputs
  end
  os.remove(folder .. "/" .. family.name .. build.SUITE_SUFFIX)
  for _, name in ipairs(names) do
    local renamed, problem = os.rename(work .. "/" .. name, folder .. "/" .. name)
    if not renamed then
      return nil, ("cannot write %s/%s: %s"):format(folder, name, problem)
    end
  end
  return lists.map(names, function(name)
    return folder .. "/" .. name
  end), inputs
end

return build
