local project = require "project.project"
local shell = require "support.shell"

describe("a link in the manual", function()
  local pages = shell.check { "find", "README.md", "docs", "-name", "*.md", cwd = project.source }
  for _, name in ipairs(project.lines(pages)) do
    it("leads to a file, from " .. name, function()
      local path = project.source .. "/" .. name
      local prose = shell.read(path):gsub("```.-```", ""):gsub("`.-`", "")
      local broken = {}
      for target in prose:gmatch "%]%(([^)#]+)[^)]*%)" do
        local exists = shell.run { "test", "-e", target, cwd = path:match "^(.*)/" }.status == 0
        if not exists and not target:match "^%a+://" then
          broken[#broken + 1] = target
        end
      end
      assert.same({}, broken)
    end)
  end
end)
