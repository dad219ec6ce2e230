-- One bad spec for each rule of the language: the file, the line and the cause.
local spec = require("support.spec")

local V1 = [[
struct "info_v{N}_t" { field "int count" }
field "const char *name"
slot "demo_result_t get(void *db, int key, info_v{N}_t *info)" { out = { "info" } }
slot "size_t size(void *db, int kind)"
slot "void log(const char *format, ...)"
]]
local GET = "demo_result_t get(void *db, int key, info_v{N}_t *info"

-- Each case's text follows a comment line, so that a correct line number is never 1.
local function in_file(name, base)
  return function(text, line, cause, more)
    it(cause .. "  <-  " .. text:sub(1, 60):gsub("%c", " "), function()
      local files = { [name] = "-- a comment\n" .. text }
      for file, content in pairs(base) do
        files[file] = content
      end
      for file, content in pairs(more or {}) do
        files[file] = content
      end
      local errors = spec.errors(files)
      local found = false
      for at, message in errors:gmatch("([^\n]-:%d+): ([^\n]*)") do
        found = found or at == ("%s:%d"):format(name, line + 1) and message:find(cause, 1, true)
      end
      assert(found, "the errors were:\n" .. errors)
    end)
  end
end
local first, later = in_file("v1.lua", {}), in_file("v2.lua", { ["v1.lua"] = V1 })
local shared = in_file("family.lua", { ["v1.lua"] = 'slot "void f(void)"' })

it("finds nothing wrong with the spec that the cases build on", function()
  assert.equal("", spec.errors { ["v1.lua"] = V1, ["v2.lua"] = "" })
end)

-- stylua: ignore start
describe("Lua", function()
  first('slot "void f(void)"\nslot "x', 2, "unfinished string")
  first('\nslto "void f(void)"', 2, "unknown word 'slto'; did you mean 'slot'?")
  first('os.execute("true")', 1, "unknown word 'os'")
  first('local f = io.open("x")', 1, "unknown word 'io'")
  first('require "lfs"', 1, "unknown word 'require'")
  first('name = "x"', 1, "a variable needs 'local'")
  first("local x\nlocal y = x.z", 2, "attempt to index a nil value")
  first("\nwhile true do end", 2, "endless loop")
  first("local function f() return f() end f()", 1, "endless loop")
  first('local s = "x" while true do s = s .. s end', 1, "MiB of memory")
  first('local s = ("x"):rep(1 << 40)', 1, "attempt to call a nil value")
  first('slot { "void f(void)" }', 1, "slot takes one string first")
  first('slot("void f(void)", { doc = "x" })', 1, "slot takes one string first")
  first('todo "choose a default"', 1, "to do: choose a default")
  first('slot "void f(void)" "doc"', 1, "takes its attributes in braces")
end)

describe("attributes", function()
  first('slot "void f(int *p)" { otu = { "p" } }', 1, "unknown attribute 'otu' of slot; did you mean 'out'?")
  first('slot "void f(int *p)" { out = "p" }', 1, "'out' must be a table like")
  first('slot "void f(int *p)" { "p" }', 1, "slot holds only attributes")
  first('slot "void f(void)" { doc = 3 }', 1, "'doc' must be a string")
  first('slot "void f(void)" { doc = "\\xff" }', 1, "UTF-8")
  first('struct "s_t" {\n  slot "void f(void)",\n}', 2, "struct holds only arm, field, remove")
  first('enum "e_t" { 1, 2 }', 1, "enum holds only strings")
  later('slot "void g(void)" { missing = "nul" }', 1, [['missing' must be "null" or]])
  later('slot "' .. GET .. ', int ttl)" { default = { ttl = 0 } }', 1, "a C expression in quotes")
  first('slot "void f(int x)" { default = { x = "0" } }', 1, "is in a first version")
end)

describe("C", function()
  first('slot "void f(int x"', 1, "expected ',' or ')' at the end")
  first('slot "void f(int x int y)"', 1, "before 'int'")
  first('slot "f(int x)"', 1, "cannot parse")
  first('slot "void f(struct { int a; } *p)"', 1, "a function's struct needs a name")
  first('slot "union { int a; } *f(void)"', 1, "a function's union needs a name")
  first('typedef "void (*f_t)(struct { int a; } p[2])"', 1, "a function's struct needs a name")
  first('slot "int x"', 1, "no parameter list")
  first('slot ""', 1, "expected a type")
  first('slot "void f(int x) extra"', 1, "expected the end")
  first('slot "void f(unsigned float x)"', 1, "'unsigned float' is not a type")
  first('slot "void f(int x /* open)"', 1, "never closed")
  first('slot "void f(int \u{201C}x)"', 1, "has no place in C")
  first('slot "void\u{A0}f(void)"', 1, "(U+00A0) has no place in C")
  first('slot\u{A0}"void f(void)"', 1, "such as a no-break space")
  first('slot "void f(void x)"', 1, "has no usable type")
  first('slot "void f(uint46_t x)"', 1, "unknown type 'uint46_t'; did you mean 'uint")
  first('slot "void f(later_v{N}_t *x)"', 1, "unknown type 'later_v{N}_t'")
  later('slot "void g(info_v7_t *x)" { missing = "null" }', 1, "there is none at v7")
  first('field "int f(void)"', 1, "declare it with slot")
  first('field "int"', 1, "needs a type, then a name")
  first('field "void nothing"', 1, "has no known size")
  first('field "struct hidden value"', 1, "has no known size")
  first('field "char name[LENGTH]"', 1, "'LENGTH' is not an integer constant")
  first('field "char name[-1]"', 1, "out of range")
  first('field "float bits : 3"', 1, "cannot have 3 bits")
  first('field "char rest[]"\nslot "void f(void)"', 1, "can only end a struct")
  first('struct "s_t" { field "s_t inner" }', 1, "contains itself")
  first('struct "s_t" {}', 1, "has no fields")
  first('struct "int *p" { field "int x" }', 1, "is not a name for a struct")
  first('field "struct tag { int x; } value"', 1, "on its own")
  first('enum "e_t" { "A = 1 / 0" }', 1, "divides by zero")
  first('enum "e_t" { "A = 1 << 40" }', 1, "does not fit in 32 bits")
  first('enum "e_t" {}', 1, "has no values")
  first('constant "A"', 1, "a constant needs a value")
  first('typedef "int"', 1, "a typedef needs a name")
  first('external "thing_t"', 1, "needs its header")
  first('field "int x"', 0, "the table has no slots")
end)

describe("buffers", function()
  local V1_ARRAYS = [[
slot "demo_result_t name(char text[16])" { out = { "text" } }
slot "demo_result_t list(int *n, int *keys)" { out = { "n", "keys" }, length = { keys = "*n" } }
slot "demo_result_t fill(void *bytes)"
]]
  local changed = in_file("v2.lua", { ["v1.lua"] = V1_ARRAYS })
  changed('slot "demo_result_t name(char text[64])"', 1, "changes the length of 'text' from 16 to 64")
  changed('slot "demo_result_t list(int *n, long *keys)"', 1, "uses 'n', which is not known before the call")
  changed('slot "fill" { clear = { "bytes" } }', 1, "clear cannot zero 'bytes'")
  changed('slot "demo_result_t id(char *text)" { out = { "text" }, missing = "succeed", default = { text = \'"x"\' } }', 1, "cannot fill 'text'")
end)

describe("duplicates", function()
  first('constant "f = 1"\nslot "void f(void)"', 2, "a constant has that name")
  first('slot "void f(void)"\nslot "int f(int x)"', 2, "duplicate 'f'")
  first('field "int f"\nslot "void f(void)"', 2, "duplicate 'f'")
  first('slot "void f(int x, long x)"', 1, "duplicate parameter 'x'")
  first('struct "s_t" {\n  field "int a",\n  field "int a",\n}', 3, "duplicate 'a'")
  first('struct "s_t" { field "int a" }\nstruct "s_t" { field "int b" }', 2, "duplicate 's_t'")
  first('enum "e_t" { "OK" }', 1, "duplicate 'OK'")
  first('typedef "int size_t"', 1, "C already has it")
  first('family "other" {}', 1, "duplicate family")
  first("version {}\nversion {}", 2, "duplicate version")
  later('enum "demo_result_t" { "NO = 9" }', 1, "NO is 1 so far, and C makes it 9")
  later('slot "size" { doc = "a" }\nslot "size" { doc = "b" }', 2, "duplicate 'size'")
  later('slot "size" { doc = "a" }\nremove "size" { missing = "null" }', 2, "duplicate 'size'")
  later('slot "void log(void *db)" { was = "size" }', 1, "duplicate 'log'")
  later('struct "info_v{N}_t" { field "long count" }\nstruct "info_v{N}_t" { field "int count" }', 2, "duplicate 'count'")
  later('version { symbol = "demoPlugin_v1" }', 1, "duplicate symbol")
end)

describe("names that name nothing", function()
  first('slot "void f(int *value)" { out = { "valeu" } }', 1, "out names 'valeu', which is not a parameter of f; did you mean 'value'?")
  first('slot "void f(int value)" { out = { "value" } }', 1, "out needs a pointer")
  first('slot "void f(const int *value)" { out = { "value" } }', 1, "out needs a pointer")
  first('slot "void f(int *p)" { length = { p = "count" } }', 1, "length uses 'count'")
  first('slot "void f(int n)" { length = { n = "1" } }', 1, "is no pointer")
  first('struct "s_t" { field "int a[4]" { length = "n" } }', 1, "length names 'n'")
  later('slot "void g(void)" { after = "gte", missing = "null" }', 1, "after names 'gte', which the table does not have; did you mean 'get'?")
  later('struct "info_v{N}_t" {\n  field "int b" { after = "a", default = "0" },\n}', 2, "after names 'a'")
  later('slot "void g(void)" { was = "old" }', 1, "was names 'old'")
  later('slot "size_t size(void *db, int sort)" { was = { sort = "type" } }', 1, "was names 'type'")
  later('slot "size" { was = { sort = "kind" } }', 1, "was names 'sort'")
  later('slot "' .. GET .. ', int ttl)" { default = { ttl = "0", tll = "0" } }', 1, "default names 'tll'")
  later('slot "get" { default = { key = "0" } }', 1, "not a new parameter")
  later('slot "' .. GET .. ', int ttl)" { default = { ttl = "kye" } }', 1, "uses 'kye', which is no parameter or constant here; did you mean 'key'?")
  later('slot "' .. GET .. ', int ttl)" { default = { ttl = "1; exit(1)" } }', 1, "is not one C expression")
  later('slot "' .. GET .. ', int ttl)" { default = { ttl = "1 +" } }', 1, "is not one C expression")
  later('struct "info_v{N}_t" {\n  field "int b" { default = "nobody" },\n}', 2, "default uses 'nobody'")
  later('slot "get" { dropped = { key = "0" } }', 1, "not a dropped parameter")
  later('slot "get" { strict = { "key" } }', 1, "not a new or dropped parameter")
  later('slot "get" { max = { db = "1" } }', 1, "not an integer")
  later('slot "gets" { doc = "x" }', 1, "slot names 'gets'")
  later('remove "put" { missing = "null" }', 1, "remove names 'put'")
  later('convert "bd" { up = "0" }', 1, "convert names 'bd'")
  later('slot "get" { up = "adapt" }', 1, "the function 'adapt' is not in v2.c")
  later('version { release = "forget" }', 1, "the function 'forget' is not in v2.c")
  later('slot "get" { up = { "adapt", needs = { "put" } } }', 1, "no slot of v1", { ["v2.c"] = "adapt()" })
end)

describe("unexplained changes", function()
  later('\n\nslot "' .. GET .. ', int priority)"', 3, "get gains 'priority': add default = { priority = ... } for older hosts")
  later('slot "' .. GET .. ', int *age)" { out = { "age" } }', 1, "get gains 'age': add default = { age = ... } for older plugins")
  later('slot "demo_result_t get(void *db, info_v{N}_t *info)"', 1, "get loses 'key': add dropped = { key = ... } for older plugins")
  later('slot "demo_result_t get(void *db, float key, info_v{N}_t *info)"', 1, "get changes 'key' from 'int' to 'float'")
  later('slot "demo_result_t get(char *db, int key, info_v{N}_t *info)"', 1, "changes 'db' from 'void *' to 'char *'")
  later('slot "bool get(void *db, int key, info_v{N}_t *info)"', 1, "changes its result from 'demo_result_t' to 'bool'")
  later('slot "void size(void *db, int kind)"', 1, 'add returns = "..."')
  later('slot "size_t size(void *db, long kind)"', 1, 'add failure = "..."')
  later('slot "void log(int level, const char *format, ...)" { default = { level = "0" } }', 1, "is variadic")
  later('slot "void g(void)"', 1, "the table gains g: add missing")
  later('slot "get" { missing = "null" }', 1, "missing is for a new slot")
  later('slot "void g(int x)" { missing = "null", strict = { "x" } }', 1, "strict is for a restated slot")
  later('remove "size"', 1, "size is removed: add missing")
  later('remove "name"', 1, "'name' is removed: add dropped")
  later('field "int flags"', 1, "the table gains 'flags': add default")
  later('field "double name"', 1, "'name' of demo_v{N}_t cannot be converted")
  later('field "int size"', 1, "between a slot and a field")
  later('struct "info_v{N}_t" {\n  field "int more",\n}', 2, "info_v{N}_t gains 'more': add default")
  later('struct "info_v{N}_t" {\n  field "int count" { default = "0" },\n}', 2, "are for a new field")
  later('struct "info_v{N}_t" {\n  field "float count",\n}', 2, "'count' of info_v{N}_t cannot be converted")
  later('struct "demo_v{N}_t" { field "int x" }', 1, "stated at the top level")
  in_file("v2.lua", { ["v1.lua"] = 'slot "void f(const int *all)"' })('slot "void f(const long *all)"', 1, "it may be an array: add length")
  first('struct "s_t" { field "int a" }\ntypedef "void (*fn_t)(s_t *)"\nslot "void f(fn_t g)"', 2, "which changes in v2", { ["v2.lua"] = 'struct "s_t" { field "long a" }' })
end)

-- A case of two versions. `where` is the file and line of the error.
local function pair(v1, v2, where, cause)
  it(cause .. "  <-  " .. v1:gsub("%c", " "):sub(-70), function()
    local errors = spec.errors { ["v1.lua"] = v1, ["v2.lua"] = v2 }
    assert.truthy(where and ("\n" .. errors):match("\n" .. where .. ": ([^\n]*)"), errors)
    assert.truthy(errors:find(cause, 1, true), errors)
  end)
end
local function accepted(v1, v2)
  it("accepts " .. v1:gsub("%c", " "):sub(-70), function()
    assert.equal("", spec.errors { ["v1.lua"] = v1, ["v2.lua"] = v2 })
  end)
end
local SEG = 'struct "seg_v{N}_t" { field "int len", field "int b" }\n'
local GROWS = 'struct "seg_v{N}_t" { field "int c" { default = "0" } }'

describe("pointers", function()
  local function uses(parameters, attributes, cause)
    local v1 = ('%sslot "demo_result_t f(%s)" { %s }'):format(SEG, parameters, attributes)
    return cause and pair(v1, GROWS, "v1.lua:2", cause) or not cause and accepted(v1, GROWS)
  end
  uses("seg_v{N}_t *p", "", "inout if the call reads and writes it")
  uses("const seg_v{N}_t *p", "", 'borrowed = { "p" }')
  uses("seg_v{N}_t *p", 'out = { "p" }, kept = { "p" }', "would never arrive")
  uses("seg_v{N}_t *p", 'borrowed = { "p" }, kept = { "p" }', "cannot be both borrowed and kept")
  uses("volatile seg_v{N}_t *p", 'inout = { "p" }', "cannot follow what is volatile")
  uses("seg_v{N}_t *p, int memset", 'out = { "p" }', "hides the C library's memset")
  pair(SEG .. 'struct "o_t" { field "volatile int stop", field "seg_v{N}_t s" }\nslot "void f(o_t *o)" { kept = { "o" } }', GROWS, "v1.lua:3", "cannot follow")
  uses("int p", 'kept = { "p" }', "is no pointer")
  uses("seg_v{N}_t **p", 'out = { "p" }', "which needs adapters")
  uses("void (*p)(seg_v{N}_t *)", "", "which needs adapters")
  uses("void *comm, int n, int flags, seg_v{N}_t *p", 'out = { "p" }', "'n' beside it")
  uses("seg_v{N}_t *segs, uint32_t *pSegCount", 'out = { "segs" }', "'pSegCount' beside it")
  uses("seg_v{N}_t *segs, int k", 'out = { "segs" }', "'k' beside it")
  uses("seg_v{N}_t *p, size_t size", 'out = { "p" }', "A size in bytes needs adapters")
  uses("int dev, seg_v{N}_t *props, int flags", 'out = { "props" }')
  uses("int lane, seg_v{N}_t *p", 'out = { "p" }')
  uses("seg_v{N}_t *p, unsigned depth", 'out = { "p" }', "'depth' beside it")
  uses("int burst, const seg_v{N}_t *p", 'borrowed = { "p" }', "'burst' beside it")
  uses("const seg_v{N}_t *segs", 'borrowed = { "segs" }', "ends in a sentinel needs adapters")
  uses("seg_v{N}_t *p, int *n", 'out = { "p" }, inout = { "n" }, length = { p = "n" }', 'write "*n"')
  uses("seg_v{N}_t *p, int n", 'out = { "p" }, length = { p = "*n" }', 'write "n"')
  uses("seg_v{N}_t s, seg_v{N}_t *p, seg_v{N}_t *q", 'out = { "p" }, borrowed = { "q" }, length = { p = "q->c" }', "no such field in v1")
  uses("int command, void *arg", "", "may cross as 'arg'")
  uses("void *self, void *data", "", "may cross as 'data'")
  uses("void *self", "")
  uses("int which, void **found", 'out = { "found" }', "may cross as 'found'")
  pair(SEG .. 'slot "void *f(int which)"', GROWS, "v1.lua:2", "may cross as the result of f")
  pair(SEG .. 'struct "q_t" { field "void *pNext" }\nslot "void f(q_t *q)"', GROWS, "v1.lua:3", "may cross as 'pNext' of q_t")
  uses("int command, void *arg, seg_v{N}_t seg", "")
  uses("const seg_v{N}_t *begin, const seg_v{N}_t *end", 'borrowed = { "begin", "end" }', "two ends of an array")
  uses("const seg_v{N}_t *begin, const seg_v{N}_t *end", 'borrowed = { "begin", "end" }, length = { begin = "1" }')
  uses("seg_v{N}_t *seg, size_t seg_size", 'out = { "seg" }, length = { seg = "1" }', "may measure 'seg' in bytes")
  uses("seg_v{N}_t *segs, size_t segs_len", 'out = { "segs" }, length = { segs = "segs_len" }')
  uses("seg_v{N}_t *segs, size_t nbytes", 'out = { "segs" }, length = { segs = "nbytes" }', "'nbytes' of f may measure")
  uses("seg_v{N}_t *segs, int n, size_t stride", 'out = { "segs" }, length = { segs = "n" }', "'stride' of f may measure")
  accepted(SEG .. 'slot "void f(int op, void *arg)"', GROWS .. 'convert "arg" { up = "arg", down = "arg" }')
  pair(SEG .. 'struct "q_t" { field "int n" }\nslot "void f(q_t *q, seg_v{N}_t *p)" { out = { "p" } }', GROWS, "v1.lua:3", "'q' beside it")
  pair('struct "attr_t" { field "int a" }\nslot "void f(attr_t *attrs)" { out = { "attrs" } }', 'struct "attr_t" { field "int b" { default = "0" } }', "v1.lua:2", "may be an array")
  pair('slot "void f(int *sizes)" { out = { "sizes" } }', 'slot "void f(long *sizes)"', "v2.lua:1", "may be an array")
  pair('slot "void f(const int *stop)" { kept = { "stop" }, length = { stop = "1" } }', 'slot "void f(const long *stop)"', "v2.lua:1", "keeps watching")
  pair('slot "void f(demo_v{N}_t *self, ...)"', "", "v1.lua:1", "declare it as void *")
  pair('slot "void f(int, int)"', 'slot "void f(int, long, int)"', "v2.lua:1", "give them names")
  uses("const void *buf, size_t count, seg_v{N}_t *p", 'out = { "p" }')
  uses("seg_v{N}_t *p, int n", 'out = { "p" }, length = { p = "1" }')
  accepted('slot "demo_result_t f(int size, int *most)" { out = { "most" } }', 'slot "demo_result_t f(int size, long *most)"')
  pair(SEG .. 'slot "seg_v{N}_t *f(void)"', GROWS, "v1.lua:2", "which needs adapters")
  pair(SEG .. 'struct "o_t" { field "seg_v{N}_t *p" }\nslot "void f(o_t o)"', GROWS, "v1.lua:2", "adapters: 'p' of o_t")

  local F = 'slot "demo_result_t f(int key)"'
  pair(F, 'slot "demo_result_t f(int key, int *age)" { default = { age = "0" } }', "v2.lua:1", 'out = { "age" }')
  pair(F, 'slot "demo_result_t f(int key, int *at)" { inout = { "at" }, default = { at = "0" } }', "v2.lua:1", 'write "&(int){0}"')
  pair(F, 'slot "demo_result_t f(int key, uint8_t ttl)" { default = { ttl = "300" } }', "v2.lua:1", "which is no 'uint8_t'")
  pair(F, 'slot "demo_result_t g(int *ids, int *n)" { out = { "ids" }, inout = { "n" }, length = { ids = "*n" }, missing = "succeed" }', "v2.lua:1", "no plugin sets 'n'")
  pair(F, 'slot "demo_result_t g(int *age)" { missing = "succeed" }', "v2.lua:1", 'out = { "age" }')
  pair(F, 'slot "demo_result_t f(int key, char *why)" { out = { "why" }, default = { why = "NULL" } }', "v2.lua:1", "add length")
  pair(F, 'slot "demo_result_t g(int *ids, int n)" { out = { "ids" }, missing = "succeed" }', "v2.lua:1", "'n' beside it")
  pair(F, 'slot "demo_result_t f(int n, int *key)" { length = { key = "n" }, default = { n = "1" } }', "v2.lua:1", 'borrowed = { "key" }')
  pair(F, 'slot "demo_result_t f(int key, const int *p)" { kept = { "p" }, default = { p = "&(int){key}" } }', "v2.lua:1", "has to be constant")
  pair('slot "void f(int *p)" { borrowed = { "p" } }', 'slot "f" { kept = { "p" } }', "v2.lua:1", "only lends it")
  pair('slot "void f(int *p, int n)" { length = { p = "n" } }', 'slot "f" { length = { p = "2 * n" } }', "v2.lua:1", "from n to 2*n")
end)

describe("structs", function()
  local function ends(field, use, cause)
    local v1 = ('struct "m_v{N}_t" { field "int n", %s }\nslot "demo_result_t f(m_v{N}_t *m)" { %s = { "m" } }'):format(field, use)
    local v2 = 'struct "m_v{N}_t" { field "int x" { after = false, default = "0" } }'
    return cause and pair(v1, v2, "v1.lua:2", cause) or not cause and accepted(v1, v2)
  end
  ends('field "char data[1]"', "borrowed", "ends in 'data'")
  ends('field "char data[]"', "borrowed", "ends in 'data'")
  ends('field "char data[0]" { length = "n" }', "borrowed")
  ends('field "struct { int m; char data[1]; } inner"', "borrowed", "needs adapters")
  ends('field "char data[1]" { length = "n" }', "out", "so it is inout")
  ends('field "char data[1]" { length = "1" }', "out")
  pair('struct "m_t" { field "char data[1]" }\nslot "void f(m_t *m)" { kept = { "m" } }', 'struct "m_t" { field "int x" { default = "0" } }', "v1.lua:2", "v2 ends in 'x': add after")

  local USE, ADD = '\nslot "void f(s_t s)" { failure = "abort()" }', 'struct "s_t" { field "long x" { default = "0" } }'
  pair('struct "s_t" { field "int a", field "int structSize" }' .. USE, ADD, "v1.lua:1", 'size_member = "structSize"')
  pair('struct "s_t" { field "int struct_version" }' .. USE, ADD, "v1.lua:1", 'version_member = "struct_version"')
  pair('struct "s_t" { field "int type", field "int length" }' .. USE, ADD, "v1.lua:1", 'size_member = "length"')
  pair('struct "s_t" { field "int version" }' .. USE, ADD, "v1.lua:1", 'version_member = "version"')
  pair('struct "h_t" { field "int size" } struct "s_t" { field "h_t head" }' .. USE, ADD, "v1.lua:1", "'size' in 'head'")
  pair('struct "s_t" { field "int a" }' .. USE, 'struct "s_t" { field "int x" { default = "from->b" } }', "v2.lua:1", "v1 does not have")
  accepted('struct "s_t" { size_member = false, field "int size", field "int a" }' .. USE, ADD)
  accepted('struct "s_t" { field "size_t size", field "void *data" }' .. USE, ADD)
  pair('struct "s_t" { field "int a" }' .. USE, 'struct "s_t" { field "int *p" { default = "&(int){1}" } }', "v2.lua:1", "points to a temporary")
  pair('struct "s_t" { field "int a" }' .. USE, 'struct "s_t" { field "int *p" { default = "1" } }', "v2.lua:1", "which is no 'int *'")
  pair(SEG .. 'struct "s_t" { field "char c", field "seg_v{N}_t seg __attribute__((packed))" }' .. USE, GROWS, "v1.lua:2", "needs convert or adapters")
end)

describe("results", function()
  pair('slot "void *f(int n)"', 'slot "void *f(long n)"', "v2.lua:1", 'add failure = "..."')
  pair('slot "void f(int n)"', 'slot "void f(long n)"', "v2.lua:1", "has no result to say so")
  pair('slot "bool f(int n)" { failure = "-1" }', "", "v1.lua:1", "a bool holds as true")
  pair('slot "void f(void)"', 'slot "long g(void)" { missing = "succeed", failure = "-1" }', "v2.lua:1", 'add returns = "..."')
  it("does not let a slot without a result swallow a later step's refusal", function()
    local errors = spec.errors {
      ["v1.lua"] = 'slot "void f(int n)"',
      ["v2.lua"] = 'slot "demo_result_t f(int n)" { returns = "OK" }',
      ["v3.lua"] = 'slot "demo_result_t f(short n)"',
    }
    assert.matches("^v1.lua:1: f cannot always be served, and has no result", errors)
  end)
  it("asks whether a plain int is a status, where a refusal could pass for an answer", function()
    local function errors(sign, name, attributes)
      local family = 'family "demo" { table = "t{N}", symbol = "s{N}", result = { type = "int", ok = "0", unsupported = "%s95", out_of_range = "%s34" } }'
      return spec.errors {
        ["family.lua"] = family:format(sign, sign),
        ["v1.lua"] = ('slot "int %s(int n)" { %s }'):format(name, attributes or ""),
        ["v2.lua"] = ('slot "int %s(long n)"'):format(name),
      }
    end
    assert.matches('read may return a count.*failure = "95"', errors("", "read"))
    assert.matches("queue_length may return a count", errors("", "queue_length"))
    assert.matches("is_open may return a truth", errors("-", "is_open"))
    assert.equal("", errors("-", "read") .. errors("", "set_size") .. errors("", "read", 'failure = "95"'))
  end)
  accepted('slot "long f(long n)"', 'slot "long f(int n)" { failure = "-1" }')
  shared('family "a" { table = "t", symbol = "s", result = { type = "bool", ok = "true", unsupported = "-1" } }', 1, "would look like success")
end)

describe("what is pasted", function()
  local ENUM, F = 'enum "e_t" { "A", "B", "C = 7" }\n', 'slot "void f(void)"'
  pair(ENUM .. F, 'enum "e_t" { "A", "X", "B" }', "v2.lua:1", "B is 1 so far, and C makes it 2")
  pair(ENUM .. F, 'enum "e_t" { "B", "C = 7" }', "v2.lua:1", "B is 1 so far, and C makes it 0")
  pair(ENUM .. F, 'enum "e_t" { "A", "X" }', "v2.lua:1", 'write "X = B"')
  pair('field "enum { A, B } e"\n' .. F, 'field "enum { A, B = 5 } e"', "v2.lua:1", "B is 1 so far")
  pair(SEG .. F, 'struct "seg_v{N}_t" { field "int b", field "int len" }', "v2.lua:1", "add after = false to 'b'")
  pair(SEG .. F, 'struct "seg_v{N}_t" { field "int len" }', "v2.lua:1", 'remove "b"')
  pair(SEG .. F, 'struct "seg_v{N}_t" { field "int x" { default = "0" }, field "long b" }', "v2.lua:1", "'x' is listed before 'b'")

  local TABLE = 'slot "void a(void)"\nslot "void b(void)"\nslot "void c(void)"'
  pair(TABLE, 'slot "void a(void)"\nslot "void c(void)"\nslot "void b(void)"', "v2.lua:2", [[add after = "a" to 'c']])
  pair(TABLE, 'slot "void a(void)"\nslot "void c(void)"', "v2.lua:1", 'remove "b"')
  accepted(TABLE, TABLE)
  accepted(TABLE, 'slot "void d(void)" { missing = "null" }\nslot "void a(int x)" { default = { x = "0" } }')
end)

describe("what would not compile", function()
  local UNION = 'struct "s_t" { field "union { int a; long b; }" }\nslot "void f(void)"'
  pair(UNION, 'struct "s_t" { field "int b" { default = "0" } }', "v2.lua:1", "duplicate 'b'")
  accepted(UNION, 'struct "s_t" { field "union { char z; int a; long b; }" }')
  pair('slot "void f(int size)"', 'constant "size = 4"', "v1.lua:1", "a constant has that name")

  for _, definition in ipairs { "static int twice(int a) { return 2; }", "static int twice = 2;", "TENON_STATE(int, twice);", "typedef struct { int a; } twice;" } do
    it("refuses two adapters' files with " .. definition, function()
      local c = '/* static int once; */ // "\n' .. definition
      local errors = spec.errors { ["v1.lua"] = V1, ["v2.lua"] = "", ["v3.lua"] = "", ["v2.c"] = c, ["v3.c"] = c }
      assert.matches("^v3.c:2: duplicate 'twice'[^\n]*\n$", errors)
    end)
  end
end)

describe("family.lua", function()
  local rest = ' table = "t_v{N}", symbol = "s_v{N}" }'
  shared("", 0, "there is no family")
  shared('family "a b" {' .. rest, 1, "is not a C name")
  shared('family "a" { symbol = "s" }', 1, "needs its table's type")
  shared('family "a" { table = "t" }', 1, "needs symbol")
  shared('family "a" { table = "t", symbol = "s s" }', 1, "is not a C name")
  shared('family "a" { table = "t", entry = "int open(int flags)" }', 1, "entry must be")
  shared('family "a" { size_member = "f",' .. rest, 1, "not an integer in the same place")
  shared('family "a" { imports = { "absent" },' .. rest, 1, "cannot import absent")
  shared('family "a" { imports = { "a" },' .. rest, 1, "import each other")
  shared('family "a" { branch = "nccl_net",' .. rest, 1, "has no v1 to branch from")
  shared('family "a" { result = { type = "int" },' .. rest, 1, "needs at least type and ok")
  shared('family "a" { result = { type = "int", ko = "0" },' .. rest, 1, "unknown attribute 'ko'; did you mean 'ok'?")
  shared('family "a" { result = { type = "int", ok = "FINE" },' .. rest, 1, "ok uses 'FINE'")
  shared('family "a" {' .. rest .. '\nslot "void g(void)"', 2, "belongs in a version's file")
end)

describe("the folder", function()
  in_file("v3.lua", { ["v1.lua"] = V1 })("", 0, "a gap in the version numbers: v2.lua is missing")
  in_file("V2.lua", { ["v1.lua"] = V1 })("", 0, "rename it v2.lua")
  in_file("v02.lua", { ["v1.lua"] = V1 })("", 0, "rename it v2.lua")
  first("s\0l\0o\0t\0", 0, "save it as UTF-8")
end)

describe("limits", function()
  first('field "int ' .. ("("):rep(1) .. ("*("):rep(100) .. "*x" .. (")"):rep(101) .. '"', 1, "over the limit of 64 levels")
  first('field "int ' .. ("*"):rep(17) .. 'x"', 1, "over the limit of 16")
  first('field "int ' .. ("x"):rep(70000) .. '"', 1, "over the limit of 64 KiB")
  first('slot "void f(' .. ("int, "):rep(64) .. 'int)"', 1, "over the limit of 64 parameters")
  first('for i = 1, 4097 do slot("void f" .. i .. "(void)") end', 1, "over the limit of 4096 members")
  first('field "long x[1 << 30]"', 1, "over the limit of 1 GiB")
  first(("-"):rep(5 << 20), 0, "over the limit of 4 MiB")
end)

describe("tagged unions", function()
  local BASE = [[
enum "kind_t" { "A", "B" }
struct "event_t" { chosen_by = "kind", field "kind_t kind", arm "a" { when = { "A" }, field "int x" } }
slot "demo_result_t give(const event_t *event)" { borrowed = { "event" } }
]]
  local next_version = in_file("v2.lua", { ["v1.lua"] = BASE })
  local GROWN = { ["v2.lua"] = 'union "u_t" { field "long x" }' }
  local ENUM, USE = 'enum "kind_t" { "A" }\n', '\nslot "demo_result_t f(int n, u_t u)"'
  first('arm "a" { field "int x" }', 1, "an arm belongs inside a struct")
  first('struct "s_t" {\narm "a" { field "int x" } }', 2, "needs when =")
  first(ENUM .. 'struct "s_t" { field "int x" { when = { "A" } } }', 2, "add chosen_by")
  first('struct "s_t" { chosen_by = "k", field "int k" }', 1, "no arm or field with when")
  first(ENUM .. 'union "u_t" { chosen_by = "k", field "int x" { when = { "AA" } } }', 2, "no enumerator; did you mean 'A'?")
  first(ENUM .. 'union "u_t" { chosen_by = "k", field "int x" { when = { "A" } },\nfield "int y" }', 3, "add when")
  first(ENUM .. 'union "u_t" { chosen_by = "k", field "int x" { when = { "A" } },\nfield "int y" { when = { "A" } } }', 3, "A chooses both 'x' and 'y'")
  first('union "u_t" { field "int x" }' .. USE, 2, "unless it has chosen_by", GROWN)
  for tag, cause in pairs { k = "is chosen by 'k', which here is no field", n = "say which values the tag 'n'" } do
    first(ENUM .. ('union "u_t" { chosen_by = %q, field "int x" { when = { "A" } } }'):format(tag) .. USE, 3, cause, GROWN)
  end
  next_version('enum "kind_t" { "C" }\nstruct "event_t" { arm "c" { when = { "C" }, field "int y" } }', 2, 'add missing = "unsupported" to the enum kind_t')
  next_version('struct "event_t" { arm "b" { when = { "B" }, field "int y" } }', 1, "B chooses 'b' in v2 and not in v1: add default")
  next_version('struct "event_t" { remove "a" }', 1, "A chooses 'a' in v1 and not in v2: add dropped")
  next_version('struct "event_t" { arm "b" { when = { "OTHER" }, default = "0", field "int y" } }', 1, "OTHER, which is no value of kind_t")
  next_version('enum "kind_t" { removed = { "B" } }', 1, "add missing")
  next_version('enum "kind_t" { removed = { "C" }, missing = "succeed" }', 1, "removed names 'C'")
end)

describe("meanings", function()
  first('field "int x" { values = "nothing_t" }', 1, "values names 'nothing_t', which is no enum")
  first('field "int x" { mask = "NONE_*" }', 1, 'no "PREFIX*" of its constants')
  first('field "float x" { values = "demo_result_t" }', 1, "values is for an integer")
  later('slot "size_t size(void *db, const char *kind)"', 1, 'strings "kind" { ... } can say')
  later('strings "kind" { "a" }', 1, "no field or parameter of that name changes between")
  later('renumber "kind" { "1" }', 1, '"OLD = NEW"')
  later('renumber "kind" { "1 = NOTHING" }', 1, "'NOTHING' is not an integer constant")
  later('slot "size" { never_null = { "db" } }', 1, "never_null is for a callback or a pointer to one value")
  later('struct "info_v{N}_t" { field "int more" { to_older = "0", default = "0" } }', 1, "that the version before has too")
  later('field "int n" { default = "do_nothing" }', 1, "no pointer to a function")
  later('field "int (*f)(void)" { default = "do_nothing" }', 1, 'as in "do_nothing(0)"')
  in_file("v1.lua", { ["v2.lua"] = 'enum "e_t" { "B", missing = "succeed" }' })(
    'enum "e_t" { "A" }\nslot "void f(void (*callback)(e_t))"', 2, "needs adapters")
end)

describe("contexts, shapes and waits", function()
  local START = 'slot "demo_result_t get(void *db, int key, info_v{N}_t *info, void **ctx)" { out = { "ctx" } }\n'
  local STOP = 'slot "demo_result_t stop(void *ctx)"\n'
  later('context "ctx" { opened_by = "get" }', 1, 'closed_by = "slot"')
  later(STOP .. 'context "ctx" { opened_by = "get", closed_by = "stop" }', 2, "get has to gain 'ctx'")
  later(START .. STOP .. 'context "ctx" { opened_by = "get", closed_by = "stop" }', 3, "its output 'info' needs adapters")
  later('slot "size" { shape = { db = "float[kind]" } }', 1, 'is not like "float[rows][columns]"')
  later('slot "size" { least_rows = { db = "7" } }', 1, "not a parameter with a shape")
  later('struct "info_v{N}_t" { field "count" { fill = "0" } }', 1, "fill is for an array")
  later('slot "get" { wait = "size(db, done)" }', 1, "wait calls a slot with the one request")
end)
-- stylua: ignore end

it("reports the errors of every file and every stage together, in order", function()
  local errors = spec.errors {
    ["v1.lua"] = V1 .. 'slot "void a(widget_t *w)"\nslot "void b(void)" { dco = "" }',
    ["v2.lua"] = 'slot "' .. GET .. ', int ttl)"\nslot "void c("',
  }
  assert.equal("v1.lua:6 v1.lua:7 v2.lua:1 v2.lua:2 ", (errors:gsub(": [^\n]*\n", " ")))
end)
