#include "postgres.h"

#include "batch/demand.h"

/* 0 for no expression, and -1 for one that is not a constant of a sensible size. */
static int64 constant_count(const Node *expression)
{
    const Const *count = (const Const *)expression;

    if (expression == NULL)
        return 0;
    if (!IsA(count, Const) || count->constisnull ||
        DatumGetInt64(count->constvalue) > PG_INT32_MAX / 2)
        return -1;
    return DatumGetInt64(count->constvalue);
}

static int64 limit_of(const Limit *plan)
{
    const int64 count = constant_count(plan->limitCount);
    const int64 offset = constant_count(plan->limitOffset);

    return count > 0 && offset >= 0 && plan->limitOption == LIMIT_OPTION_COUNT ? count + offset
                                                                               : UNKNOWN_LIMIT;
}

static bool reads_all_first(const Agg *plan)
{
    return plan->aggstrategy == AGG_PLAIN || plan->aggstrategy == AGG_HASHED;
}

static bool stops_at_a_match(const Join *plan)
{
    return plan->inner_unique || plan->jointype == JOIN_SEMI || plan->jointype == JOIN_ANTI;
}

Demand demand_on(const Plan *plan, Plan *const *child, Demand demand)
{
    const bool is_inner = child == &plan->righttree;

    switch (nodeTag(plan)) {
    case T_Agg:
        return (Demand){.may_stop_early =
                            demand.may_stop_early && !reads_all_first((const Agg *)plan)};
    case T_Hash:
    case T_ModifyTable:
    case T_Sort:
        return (Demand){0};
    case T_Material:
        return (Demand){.may_stop_early = demand.may_stop_early};
    case T_Limit:
        return (Demand){true, demand.may_go_back, limit_of((const Limit *)plan)};
    case T_WindowAgg:
        return (Demand){.may_stop_early = true};
    case T_MergeJoin:
        return (Demand){.may_stop_early = true, .may_go_back = is_inner};
    case T_NestLoop:
        return (Demand){.may_stop_early = demand.may_stop_early ||
                                          (is_inner && stops_at_a_match((const Join *)plan))};
    default:
        demand.limit = demand.limit == NO_LIMIT ? NO_LIMIT : UNKNOWN_LIMIT;
        return demand;
    }
}
