-- The words of the spec language and their attributes. docs/language.md says what they mean.
local shapes = require("tenon.shapes")

local text, flag, name, names = shapes.text, shapes.flag, shapes.name, shapes.names
local expression, expressions = shapes.expression, shapes.expressions

---@class Word
---@field attributes table<string, Shape>
---@field bare? boolean it takes no string, only attributes
---@field items? "strings"|table<string, boolean> what its table may list: strings, or these words

local member_or_none = shapes.either(name, shapes.one_of(false))
local missing = shapes.one_of("null", "unsupported", "succeed")
local adapter = shapes.either(
  name,
  shapes.table {
    items = name,
    keys = { needs = names, when = name },
    example = '{ "function", needs = { "slot" } }',
  }
)
local sets = shapes.table { any_key = text, example = '{ parameter = "its_enum_t" }' }
local record = {
  items = { arm = true, field = true, remove = true },
  attributes = {
    doc = text,
    tag = text,
    chosen_by = name,
    spare = expression,
    size_member = member_or_none,
    version_member = member_or_none,
  },
}

---@type table<string, Word>
return {
  family = {
    attributes = {
      doc = text,
      host = text,
      files = shapes.table { any_key = text, example = '{ ["libstore"] = "its host" }' },
      variable = name,
      table = text,
      tag = text,
      symbol = text,
      entry = text,
      also = names,
      size_member = name,
      version_member = name,
      shows_version = shapes.one_of(false),
      append_only = shapes.one_of(false),
      required = flag,
      imports = names,
      branch = name,
      result = shapes.table {
        keys = { type = text, ok = expression, unsupported = expression, out_of_range = expression },
        example = '{ type = "int", ok = "0", unsupported = "-1", out_of_range = "-2" }',
      },
    },
  },
  version = {
    bare = true,
    attributes = {
      doc = text,
      first_host = text,
      last_host = text,
      table = text,
      symbol = shapes.either(name, shapes.one_of(false)),
      fallback = name,
      release = name,
      loses = shapes.table { keys = { up = text, down = text }, example = '{ down = "..." }' },
    },
  },
  enum = {
    items = "strings",
    attributes = { doc = text, missing = shapes.one_of("unsupported", "succeed"), removed = names },
  },
  constant = { attributes = { doc = text } },
  typedef = { attributes = { doc = text } },
  external = { attributes = { include = text, like = text } },
  todo = { attributes = {} },
  verbatim = { attributes = {} },
  struct = record,
  union = record,
  arm = {
    items = { field = true, remove = true },
    attributes = { doc = text, when = names, was = name, default = expression },
  },
  field = {
    attributes = {
      doc = text,
      required = flag,
      length = shapes.either(name, shapes.one_of("1")),
      after = member_or_none,
      was = name,
      values = text,
      mask = text,
      when = names,
      default = expression,
      strict = flag,
      fill = expression,
      to_older = expression,
      to_newer = expression,
    },
  },
  slot = {
    attributes = {
      doc = text,
      required = flag,
      out = names,
      inout = names,
      borrowed = names,
      kept = names,
      kept_read_only = names,
      shape = shapes.table { any_key = text, example = '{ table = "float[rows][columns]" }' },
      length = expressions,
      values = sets,
      mask = sets,
      refresh = flag,
      failure = expression,
      stub = shapes.one_of("succeed"),
      after = member_or_none,
      was = shapes.either(
        name,
        shapes.table { items = name, any_key = name, example = '{ "old_slot", new = "old" }' }
      ),
      default = expressions,
      dropped = expressions,
      strict = names,
      max = expressions,
      clear = names,
      never_null = names,
      least_rows = expressions,
      fill = expressions,
      wait = expression,
      returns = expression,
      missing = missing,
      up = adapter,
      down = adapter,
    },
  },
  remove = {
    attributes = {
      doc = text,
      missing = missing,
      dropped = shapes.either(expression, expressions),
      returns = expression,
      down = adapter,
    },
  },
  convert = { attributes = { doc = text, up = expression, down = expression } },
  context = { attributes = { doc = text, opened_by = name, closed_by = name, holds = expressions } },
  strings = {
    items = "strings",
    attributes = { doc = text, other_number = expression, other_string = text },
  },
  renumber = { items = "strings", attributes = { doc = text } },
}
