/* Works out, once for each site, what each of its calls would otherwise have to. */
#include "tracer.h"

static param_set_t having(const tenon_site_t *site, uint32_t roles)
{
    param_set_t set = 0;
    for (unsigned i = 0; i < site->param_count; i++)
        if (site->params[i].roles & roles)
            set |= 1ull << i;
    return set;
}

static bool add_cells(tenon_layout_t *layout, const tenon_plan_t *plan, bool are_outputs)
{
    for (param_set_t set = are_outputs ? plan->written : plan->read; set; set = other_params(set)) {
        const tenon_param_t *param = &plan->site.params[first_param(set)];
        uint32_t size = param->target->size;
        bool has_other_length =
            param->length_in && layout->length_in && param->length_in != layout->length_in;
        if (layout->count == MAX_CELLS || (size != 4 && size != 8) || param->length ||
            has_other_length || (param->roles & TENON_GUESSED))
            return false;
        layout->length_in |= (uint8_t)param->length_in;
        layout->is_per_message |= plan->polled && (param->roles & TENON_BYTES);
        tenon_capture_t cell = {.room = 8,
                                .size = (uint16_t)size,
                                .param = (uint8_t)first_param(set),
                                .is_output = are_outputs};
        memcpy(&layout->cells[layout->count++], &cell, sizeof cell);
    }
    return true;
}

static tenon_layout_t lay_out_cells(const tenon_plan_t *plan)
{
    tenon_layout_t layout = {0};
    layout.exists = add_cells(&layout, plan, false);
    layout.input_count = layout.count;
    layout.exists &= add_cells(&layout, plan, true);
    layout.size = (uint16_t)(sizeof(tenon_record_t) +
                             (plan->site.param_count + 2 * layout.count) * sizeof(uint64_t));
    return layout;
}

/*
 * A bait is a scalar too wide to hold the poison by chance. In a struct it is only the first, since
 * plugins may count on the host to have cleared the rest.
 */
static void find_baits(tenon_plan_t *plan)
{
    for (unsigned i = 0; i < plan->result; i++)
        if (plan->site.params[i].type->form == TENON_POINTER)
            plan->aliases |= 1ull << i;
    plan->aliases &= ~plan->used & ~(plan->written & ~plan->read);

    for (param_set_t set = having(&plan->site, TENON_CHECKED);
         set && plan->bait_count < TENON_MAX_CHECKED; set = other_params(set)) {
        const tenon_type_t *type = plan->site.params[first_param(set)].target;
        tenon_bait_t bait = {.param = (uint8_t)first_param(set),
                             .is_pointer = type->form == TENON_POINTER,
                             .struct_size = type->form == TENON_STRUCT ? type->size : 0};
        for (; type->form == TENON_STRUCT && type->item_count; type = type->items[0].type)
            bait.offset += (uint32_t)type->items[0].value;
        bait.size = (uint8_t)type->size;
        if (type->form != TENON_STRUCT &&
            (type->size == 4 || type->size == 8 || type->form == TENON_BOOL))
            plan->baits[plan->bait_count++] = bait;
    }
}

tenon_plan_t tenon_make_plan(const tenon_site_t *site, unsigned number)
{
    tenon_plan_t plan = {
        .site = *site,
        .number = (uint16_t)number,
        .result = (uint8_t)(site->param_count - 1),
        .read = having(site, TENON_READ),
        .written = having(site, TENON_WRITTEN),
        .used = having(site, TENON_USES),
        .created = having(site, TENON_CREATES),
        .closed = having(site, TENON_CLOSES),
        .polled = having(site, TENON_POLLED),
        .done = having(site, TENON_DONE),
        .retry = having(site, TENON_RETRY),
        .messages = having(site, TENON_SENDS | TENON_RECEIVES),
        .offers = having(site, TENON_OFFERS),
        .joins = having(site, TENON_JOINS),
    };
    param_set_t subjects = plan.closed | plan.polled;
    subjects = subjects ? subjects : plan.used & ~plan.read;
    plan.subject = subjects & ~other_params(subjects);
    plan.can_retry =
        !(site->traits & TENON_POLL) && (plan.retry || (site->traits & TENON_HAS_BUSY));
    plan.is_plain = !(site->traits & TENON_POLL) && !plan.can_retry && !plan.created &&
                    !plan.closed && !plan.joins;
    if (plan.done && site->params[first_param(plan.done)].target)
        plan.done_size = (uint8_t)site->params[first_param(plan.done)].target->size;
    plan.layout = lay_out_cells(&plan);
    find_baits(&plan);
    return plan;
}
