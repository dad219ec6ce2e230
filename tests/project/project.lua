-- Copies, builds and installs the project, as a user would.
local shell = require "support.shell"

local project = {
  source = assert(os.getenv "TENON_SOURCE"),
  build = assert(os.getenv "TENON_BUILD"),
}

function project.lines(text)
  local lines = {}
  for line in text:gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  return lines
end

-- Makes `dir` a git repository of the source tree as it is now, less its build folders.
function project.repository(dir)
  local copy = [[mkdir -p "$2" && tar -C "$1" -c --exclude=.git --exclude=./.cache \
    --exclude-tag-all=build.ninja . | tar -C "$2" -x]]
  shell.check { "bash", "-o", "pipefail", "-c", copy, "copy", project.source, dir }
  local commit = [[git init -q && git add -A &&
    git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -q -m test]]
  shell.check { "sh", "-c", commit, cwd = dir }
  return "file://" .. dir
end

-- Unoptimised, because these tests are about the build and not about what it makes.
function project.configure(source, build, ...)
  local command = { "meson", "setup", build, source, "--buildtype=plain", "--libdir=lib", ... }
  if shell.run({ "test", "-f", build .. "/build.ninja" }).status == 0 then
    command[#command + 1] = "--reconfigure"
  end
  return shell.check(command)
end

-- The environment of someone who uses what is installed under `prefix`.
function project.environment(prefix, libdir)
  libdir = libdir or prefix .. "/lib"
  return {
    PATH = prefix .. "/bin:" .. os.getenv "PATH",
    LD_LIBRARY_PATH = libdir,
    PKG_CONFIG_PATH = libdir .. "/pkgconfig",
  }
end

-- The versions of NCCL net that `tenon-demo` reports as verified.
function project.verified(output)
  local versions = {}
  for number in output:gmatch "ncclNetPlugin_v(%d+) [^\n]* verified\n" do
    versions[#versions + 1] = tonumber(number)
  end
  return versions
end

-- The versions that spec/nccl_net has.
function project.net_versions()
  local versions = {}
  for number in shell.check({ "ls", project.source .. "/spec/nccl_net" }):gmatch "v(%d+)%.lua\n" do
    versions[#versions + 1] = tonumber(number)
  end
  table.sort(versions)
  assert(#versions >= 11)
  return versions
end

return project
