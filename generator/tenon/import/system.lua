-- Tells the files of the library that is being imported from those of the system around it.
local system = {}

local LIBC = {}
for name in
  ([[aio arpa asm asm-generic bits dirent dlfcn elf fcntl glob grp ifaddrs inttypes link linux locale
  net netdb netinet poll pthread pwd regex sched semaphore setjmp signal spawn stdarg stdatomic stddef
  stdint stdio stdlib string sys termios threads time ucontext unistd utime wchar]]):gmatch("%S+")
do
  LIBC[name] = true
end

---Whether the header is the C library's or the kernel's, whose types no library's release changes.
---@param include? string such as <sys/stat.h>, or C++'s <cstdio>
---@return boolean
function system.is_libc(include)
  local first = (include or ""):match("^<([%w-]+)[./]") or (include or ""):match("^<c(%l+)>")
  return LIBC[first] or false
end

---Whether a file is the system's, and no part of the header, which may be installed there too.
---@param file SourceFile
---@param own table<string, boolean> the header's paths
---@return boolean
function system.holds(file, own)
  local spelling = file.spelling or ""
  if not file.system or own[file.path] then
    return false
  end
  -- <verbs/api.h> belongs with whatever else is in that folder.
  local is_sibling = spelling:find("/")
    and not system.is_libc(spelling)
    and file.path:match(".*/") == file.parent.path:match(".*/")
  return not (is_sibling or spelling:find('^"')) or system.holds(file.parent, own)
end

---The header to include for what a system's file defines: the one that the user's header named.
---The C library's outer headers pull in others only in some dialects, so there it is the nearest.
---@param file SourceFile
---@param own table<string, boolean>
---@return string?
function system.public_header(file, own)
  local in_bits = (file.spelling or ""):find("^<bits/")
  while system.holds(file.parent, own) and (not in_bits or (file.spelling or ""):find("^<bits/")) do
    file = file.parent --[[@as SourceFile]]
  end
  return file.spelling
end

return system
