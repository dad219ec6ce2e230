-- Reads text as users save it, and writes a set of files whole or not at all.
local lfs = require("lfs")

local files = {}

local LARGEST_FILE = 4 << 20

---The folder that holds tenon-gen, its modules and its C.
files.home = debug.getinfo(1, "S").source:match("^@(.*)/tenon/files%.lua$")

---The cause in an error message of `io` or `lfs`, without the path before it.
---@param message? string
---@return string
local function cause(message)
  return (message or "failed"):match("([^:]*)$"):match("^%s*(.*)")
end

---A text file with LF line ends and no byte-order mark.
---@param path string
---@return string? text
---@return string? problem
function files.read_text(path)
  local mode = lfs.attributes(path, "mode")
  if mode and mode ~= "file" then
    return nil, ("this is a %s, not a file"):format(mode)
  end
  local file <close>, problem = io.open(path, "rb")
  if not file then
    return nil, cause(problem)
  end
  local text = file:read(LARGEST_FILE + 1) or ""
  if #text > LARGEST_FILE then
    return nil, ("the file is over the limit of %d MiB"):format(LARGEST_FILE >> 20)
  elseif text:find("^\xFF\xFE") or text:find("^\xFE\xFF") then
    return nil, "the file is UTF-16: save it as UTF-8"
  elseif text:find("\0", 1, true) then
    return nil, "the file holds NUL bytes: save it as UTF-8 text"
  end
  return (text:gsub("^\xEF\xBB\xBF", ""):gsub("\r\n?", "\n"))
end

---The names in a folder, in order.
---@param folder string
---@return string[]? names
---@return string? problem
function files.list(folder)
  local opened, entries, handle = pcall(lfs.dir, folder)
  if not opened then
    return nil, cause(entries)
  end
  local names = {}
  for name in entries, handle do
    if name ~= "." and name ~= ".." then
      names[#names + 1] = name
    end
  end
  table.sort(names)
  return names
end

---@param path string
---@return boolean
function files.is_folder(path)
  return lfs.attributes(path, "mode") == "directory"
end

---@param path string
---@return boolean made
---@return string? problem
local function make_parent(path)
  local parent = path:match("^(.*[^/])/+[^/]+$")
  if not parent or files.is_folder(parent) then
    return true
  end
  local made, problem = make_parent(parent)
  if made then
    made, problem = lfs.mkdir(parent)
  end
  return made or files.is_folder(parent), problem
end

---@param path string
---@param text string
---@return boolean
local function holds(path, text)
  local file <close> = lfs.attributes(path, "mode") == "file" and io.open(path, "rb") or nil
  return file ~= nil and (file:read(#text + 1) or "") == text
end

---@param path string
---@param text string
---@return boolean? written
---@return string? problem
local function write(path, text)
  local made, problem = make_parent(path)
  if not made then
    return nil, problem
  end
  local file, why = io.open(path, "wb")
  if not file then
    return nil, why
  end
  local written, write_problem = file:write(text)
  local closed, close_problem = file:close()
  return written and closed, write_problem or close_problem
end

---@class Output
---@field path string
---@field text string

---Writes the files that differ. None is replaced before all of them are on the disk.
---@param outputs Output[]
---@return boolean written
---@return string? problem
function files.write_all(outputs)
  local drafts <close> = setmetatable({}, {
    __close = function(drafts)
      for _, draft in ipairs(drafts) do
        os.remove(draft.name)
      end
    end,
  })
  for _, output in ipairs(outputs) do
    if files.is_folder(output.path) then
      return false, ("cannot write %s: it is a folder"):format(output.path)
    elseif not holds(output.path, output.text) then
      local name = output.path:gsub("[^/]*$", (".%%0.%x~"):format(math.random(1 << 40)), 1)
      table.insert(drafts, { name = name, path = output.path })
      local written, problem = write(name, output.text)
      if not written then
        return false, ("cannot write %s: %s"):format(output.path, cause(problem))
      end
    end
  end
  for _, draft in ipairs(drafts) do
    local renamed, problem = os.rename(draft.name, draft.path)
    if not renamed then
      return false, ("cannot write %s: %s"):format(draft.path, cause(problem))
    end
  end
  return true
end

return files
