-- Writes what keeps a version's context for the version before. runtime/core/contexts.h has the rest.
local adapters = require("tenon.plan.adapters")
local lists = require("tenon.lists")
local text = require("tenon.emit.text")
local types = require("tenon.c.types")

local context = {}

local STATE = [[
typedef struct {
    tenon_contexts_t all;$SAVED
} $PREFIX_state_t;
TENON_STATE($PREFIX_state_t, $PREFIX_state);]]

local HOLDING_NOTHING = [[
__attribute__((unused)) static void *$PREFIX_for(ladder_t *ladder, const void *nothing)
{
    return tenon_context_of(&$PREFIX_state(ladder)->all, "", 0);
}]]

local HOLDING = [[
static $HELD *$PREFIX_or_unset(const $HELD *given)
{
    static $HELD unset = $UNSET;
    return given ? ($HELD *)given : &unset;
}

__attribute__((unused)) static void *$PREFIX_for(ladder_t *ladder, const $HELD *given)
{
    return tenon_context_of(&$PREFIX_state(ladder)->all, $PREFIX_or_unset(given), sizeof *given);
}

__attribute__((unused)) static $HELD *$PREFIX_new_$NAME(ladder_t *ladder)
{
    return (void *)$PREFIX_state(ladder)->all.opening->held;
}

__attribute__((unused)) static $HELD *$PREFIX_$NAME(ladder_t *ladder, void *context)
{
    return $PREFIX_or_unset(tenon_pool_entry(&$PREFIX_state(ladder)->all.given, context));
}]]

local CLOSING = [[
static $RESULT $PREFIX_close_all(ladder_t *ladder)
{
    $RESULT result = $OK;
    for (void *context; tenon_context_retire(&$PREFIX_state(ladder)->all, &context);)
        if (ladder->$CLOSER) {
            $RESULT its_result = ladder->$CLOSER(context);
            result = result $SUCCESS ? its_result : result;
        }
    return result;
}

static void $PREFIX_release(ladder_t *ladder)
{
    $PREFIX_close_all(ladder);
    tenon_contexts_free(&$PREFIX_state(ladder)->all);
}]]

-- Each is the body of an adapter, and runs under the lock.
local ROLES = {}

ROLES.open = [[
void *$made = tenon_pool_take(&$state->all.given, $SIZE, NULL);
$RESULT $result = $made ? $OK : $NO_MEMORY;
if ($made$IF_FIRST)
    $result = $CALL;
if ($result $SUCCESS)
    *$CONTEXT = memcpy($made, $VALUE, $SIZE);
else
    tenon_pool_give(&$state->all.given, $made);]]

ROLES.close = [[
$RESULT $result = $CALL;
tenon_pool_give(&$state->all.given, tenon_pool_entry(&$state->all.given, $CONTEXT));]]

ROLES.choose = [[
$RESULT $result = $OK;
const void *$held = $VALUE;
if (!tenon_context_is_open(&$state->all, $held, $SIZE)) {
    $result = $NO_MEMORY;
    if ($state->all.opening)
        $result = $OPEN;
    tenon_context_opened(&$state->all, $result $SUCCESS);
}]]

ROLES.share = "$SAVE" .. ROLES.choose .. "\n$state->all.users += $result $SUCCESS;"

ROLES.unshare = [[
$RESULT $result = $OK;
if ($state->all.users && --$state->all.users == 0)
    $result = $PREFIX_close_all($ladder);]]

---@param template string
---@param holes table<string, string>
---@return string
local function fill(template, holes)
  local function hole(name)
    return (assert(holes[name], name))
  end
  return (template:gsub("%$PREFIX", holes.PREFIX):gsub("%$(%a[%u_]*%l*)", hole))
end

---The older opener's parameters, which a context that is opened later needs again.
---@param found Context
---@return Parameter[]
local function saved_params(found)
  return found.held and found.opener.previous.params or {}
end

---@param family Family
---@param version Version
---@return table<string, string>
local function common_holes(family, version)
  local found, result = assert(version.context), assert(family.result)
  local held = found.held
  return {
    PREFIX = found.prefix,
    RESULT = types.spell(result.type),
    OK = result.ok,
    SUCCESS = result.success,
    NO_MEMORY = result.out_of_range,
    CLOSER = ("v%d.%s"):format(version.number, found.closer.name),
    CONTEXT = found.name,
    NAME = held and held.name,
    HELD = held and types.spell(held.type),
    UNSET = held and held.unset,
    SIZE = held and ("sizeof(%s)"):format(types.spell(held.type)) or "0",
  }
end

---@param step Step
---@param slot Member
---@param arguments string[]
---@return string
local function call_of(step, slot, arguments)
  return ("%s(%s)"):format(adapters.step_function(step, slot), table.concat(arguments, ", "))
end

---@param out Writer
---@param family Family
---@param step Step
---@param bridge Bridge
local function write_adapter(out, family, step, bridge)
  local found, slot, role = assert(step.newer.context), bridge.slot, bridge.role
  local held, holes = found.held, common_holes(family, step.newer)
  local names = lists.map(slot.params, function(param)
    return param.name
  end)
  local fresh = text.namer(names)
  for _, variable in ipairs { "ladder", "state", "made", "held", "result" } do
    holes[variable] = fresh(variable)
  end
  local given = held
    and lists.set(names)[held.name]
    and (held.is_pointer and "" or "&") .. held.name
  holes.VALUE = held and ("%s_or_unset(%s)"):format(found.prefix, given or "NULL") or '""'
  holes.CALL = bridge.generated and call_of(step, slot, lists.extend({ holes.ladder }, names))
    or holes.OK
  holes.IF_FIRST = found.closer.previous and ""
    or (" && %s->all.given.taken == 1"):format(holes.state)
  local saved, saves = { holes.ladder }, {}
  for i, param in ipairs(saved_params(found)) do
    saved[i + 1] = ("%s->saved_%s"):format(holes.state, param.name)
    saves[i] = ("%s = %s;\n"):format(saved[i + 1], param.name)
  end
  holes.SAVE = table.concat(saves)
  holes.OPEN = role == "share" and holes.CALL or call_of(step, found.opener.previous, saved)

  local params = lists.map(slot.params, function(param)
    return types.spell(param.type, param.name)
  end)
  out:blank()
  out:signature(
    "static ",
    slot.returns,
    bridge.adapter,
    lists.extend({ "ladder_t *" .. holes.ladder }, params)
  )
  out:open("{")
  out:line(fill("$PREFIX_state_t *$state = $PREFIX_state($ladder);", holes))
  out:line(fill("pthread_mutex_lock(&$state->all.lock);", holes))
  out:line(fill(ROLES[role], holes))
  out:line(fill("pthread_mutex_unlock(&$state->all.lock);", holes))
  if role == "choose" then
    out:line(fill("if ($result $SUCCESS)\n    $result = $CALL;", holes))
  end
  out:line("return %s;", holes.result)
  out:close()
end

---@param out Writer
---@param family Family
---@param version Version one that has a context
function context.write(out, family, version)
  local found, holes = assert(version.context), common_holes(family, version)
  holes.SAVED = table.concat(lists.map(saved_params(found), function(param)
    return ("\n    %s;"):format(types.spell(types.unqualified(param.type), "saved_" .. param.name))
  end))
  out:blank()
  out:comment(
    ("v%d has a context, %s, and v%d has none."):format(
      version.number,
      found.name,
      version.number - 1
    )
  )
  for _, template in ipairs { STATE, found.held and HOLDING or HOLDING_NOTHING, CLOSING } do
    out:line(fill(template, holes))
    out:blank()
  end
  for _, step in ipairs(family.steps) do
    for _, bridge in ipairs(step.newer == version and step.bridges or {}) do
      if bridge.role then
        write_adapter(out, family, step, bridge)
      end
    end
  end
end

return context
