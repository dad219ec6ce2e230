-- Keeps the module of each spec that a user has named, for as long as nothing that made it changes.
local build = require("tenon.module.build")
local files = require("tenon.files")
local lfs = require("lfs")
local lists = require("tenon.lists")
local process = require("tenon.process")

local cache = {}

---`tenon` runs the code that it finds there, so nobody else may be able to write it.
---@param folder string
---@param user string
---@return boolean
local function make_private(folder, user)
  os.execute(process.line { "mkdir", "-p", "-m", "700", "--", folder } .. " 2>/dev/null")
  local found = lfs.symlinkattributes(folder)
  return found ~= nil
    and found.mode == "directory"
    and tostring(found.uid) == user
    and found.permissions:find("^rwx.%-..%-.$") ~= nil
    and os.execute(process.line { "test", "-w", folder }) == true
end

---@return string? folder
---@return string? problem
local function root()
  local user, base, home =
    process.answer { "id", "-u" }, os.getenv("XDG_CACHE_HOME"), os.getenv("HOME")
  base = base and base:find("^/") and base or home and home .. "/.cache"
  local candidates = { base and base .. "/tenon" }
  table.insert(candidates, ("%s/tenon-cache-%s"):format(os.getenv("TMPDIR") or "/tmp", user))
  for _, folder in ipairs(candidates) do
    if user and make_private(folder, user) then
      return folder
    end
  end
  local message = "cannot keep the module in %s: it has to be a folder that only you can write"
  return nil, message:format(table.concat(candidates, " or "))
end

---@param text string
---@return string
local function short_hash(text)
  local hash = 0xcbf29ce484222325 -- FNV-1a
  for i = 1, #text do
    hash = (hash ~ text:byte(i)) * 0x100000001b3
  end
  return ("%016x"):format(hash)
end

---@param folder string
---@return string[] paths of what could be a part of a spec or of a suite
local function sources_in(folder)
  return lists.map(files.list(folder) or {}, function(name)
    local lower = name:lower()
    local matters = lower:find("%.lua")
      or lower:find("%.lock")
      or lower:find("%.[ch]$")
      or name == "suite"
    return matters and name:find("^%w") and folder .. "/" .. name or nil
  end)
end

---It changes if a file's bytes do, or a folder's names. Times of change are not to be trusted.
---@param paths string[]
---@return string
local function fingerprint(paths)
  local plain, listed = { "sha256sum", "--", "/dev/null" }, {}
  for _, path in ipairs(paths) do
    plain[#plain + 1] = lfs.attributes(path, "mode") == "file" and path or nil
    lists.extend(listed, sources_in(path))
  end
  return table.concat(listed, "\n") .. "\n" .. (process.answer(plain) or tostring(math.random(0)))
end

---@param entry string
---@return string? module
local function valid_module(entry)
  local paths = {}
  for path in (files.read_text(entry .. "/paths") or ""):gmatch("[^\n]+") do
    table.insert(paths, path)
  end
  return files.read_text(entry .. "/fingerprint") == fingerprint(paths) and paths[1] or nil
end

---@param entry string
---@param spec string
---@param read fun(folder: string): Family?
---@return string? module
---@return string? problem
local function rebuild(entry, spec, read)
  local before = fingerprint(sources_in(spec))
  local family = read(spec)
  if not family then
    return nil
  end
  local libraries, inputs = build.into(family, entry)
  if not libraries then
    return nil, inputs --[[@as string]]
  end
  local paths = lists.extend(libraries, lists.keys(lists.set(inputs --[[@as string[] ]])))
  local record = {
    { path = entry .. "/paths", text = table.concat(paths, "\n") },
    { path = entry .. "/fingerprint", text = fingerprint(paths) },
  }
  if fingerprint(sources_in(spec)) ~= before then
    return nil, "the spec changed while its module was being built: try again"
  end
  local written, problem = files.write_all(record)
  return written and paths[1] or nil, problem
end

---The path of a spec's module, which is built unless it is up to date.
---@param folder string
---@param read fun(folder: string): Family? reads the spec, and reports its errors
---@return string? module
---@return string? problem nil if `read` has reported it
function cache.module_of(folder, read)
  local spec = files.is_folder(folder) and process.answer { "realpath", "--", folder }
  if not spec then
    read(folder)
    return nil
  end
  local base, problem = root()
  if not base then
    return nil, problem
  end
  local key = { spec, files.home, process.answer { "uname", "-m" } }
  for _, name in ipairs { "CC", "CFLAGS", "LDFLAGS" } do
    table.insert(key, os.getenv(name) or "")
  end
  local entry = ("%s/%s"):format(base, short_hash(table.concat(key, "\0")))
  lfs.mkdir(entry)

  -- The ranks of a job all come here at once. One builds, and the others then find its work.
  local lock <close> = io.open(entry .. "/lock", "w")
  local deadline = os.time() + 60
  while lock and not lfs.lock(lock, "w") and os.time() < deadline do
    process.answer { "sleep", "0.1" }
  end
  local module = valid_module(entry)
  if module then
    return module
  end
  return rebuild(entry, spec, read)
end

return cache
