/*
 * A call of a scoring function stays where the planner put it. What has to be placed is the node
 * that reads its rows ahead, and the lower that is, the better: directly above a scan it copies the
 * table's own tuples, and no join needs to be harmless.
 *
 * So the row argument is followed down from the call, through the plan nodes that hand on each row
 * as they get it, to where it is made. Two functions take turns at that. supply_row deals with an
 * expression that a plan evaluates, and ask_child with one over a child's output.
 *
 * An argument that is computed, such as ROW(...) or to_jsonb(t), has to be computed ahead too. It
 * becomes a new column, which is NULL for the rows where that was not done or failed, and the call
 * gets COALESCE(that column, the original argument). The NULL row of an outer join needs no more.
 *
 * The exception is a row of plain columns of one table, such as a simple view's. The node makes
 * that for every row, straight from the tuple, and the columns then need not be carried up to the
 * call.
 *
 * A first pass over the plan only marks the rows; a second splits the nodes that have marks.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "batch/calls.h"
#include "batch/placement.h"
#include "batch/plan_tree.h"
#include "batch/prune.h"
#include "batch/split.h"
#include "model/block_scorer.h"

/* For fewer rows than this, as in a lookup by key, the plan is left as it is. */
#define FEWEST_ROWS 32

/* A scan this long takes far more time than the node, however few rows it is thought to find. */
#define LONG_SCAN_COST 1000

/* About what a row takes in a hash table, beyond its values. */
#define HASHED_ROW_BYTES 48

/* The location of a COALESCE that was made here. */
#define OWN_LOCATION (-2)

typedef struct Placement {
    const Safety *safety;
    bool is_trial; /* nothing is changed */

    /* On the way down from a call, a join drops most rows or adds rows of NULLs. */
    bool is_past_uneven_join;

    /* Set if the new column for the call may be NULL where its argument is not. */
    bool *has_gaps;
} Placement;

static bool has_many_rows(const Plan *plan)
{
    if (plan->plan_rows >= FEWEST_ROWS || (IsA(plan, SeqScan) && plan->total_cost > LONG_SCAN_COST))
        return true;

    /* A call in a filter gets more rows than the plan returns. */
    if (scoring_calls((Node *)list_delete_first(plan_expressions(plan))) == NIL)
        return false;
    return plan_is_join(plan) ? has_many_rows(plan->lefttree) || has_many_rows(plan->righttree)
                              : !IsA(plan, IndexScan) || plan->plan_rows > 1;
}

static bool allows_node(const Plan *plan, Demand demand)
{
    /* Each row that is read can make a serializable transaction fail. */
    return !demand.may_go_back && !(demand.may_stop_early && IsolationIsSerializable()) &&
           has_many_rows(plan);
}

/* The child from which the expression takes all its Vars, if there is one. */
static Plan **sole_source(Plan *plan, Expr *expression)
{
    Plan **source = NULL;
    ListCell *cell;

    foreach (cell, vars_of((Node *)expression)) {
        const Var *var = lfirst(cell);
        Plan **child = NULL;

        if (var->varno == OUTER_VAR)
            child = &plan->lefttree;
        else if (var->varno == INNER_VAR)
            child = &plan->righttree;
        else if (IsA(plan, SubqueryScan) && var->varattno > 0)
            child = &((SubqueryScan *)plan)->subplan;
        if (child == NULL || (source != NULL && child != source))
            return NULL;
        source = child;
    }
    return source;
}

/* Whether the plan evaluates its expressions on the very rows that the child returns. */
static bool streams(const Plan *plan, Plan *const *child)
{
    return child != &plan->righttree || IsA(plan, NestLoop);
}

/* Whether a join drops most of the child's rows, or sets them aside in temporary files. */
static bool loses_rows(const Plan *plan, const Plan *child)
{
    const Plan *inner = plan->righttree;

    return plan_is_join(plan) &&
           (plan->plan_rows * 4 < child->plan_rows ||
            (IsA(plan, HashJoin) && inner->plan_rows * (inner->plan_width + HASHED_ROW_BYTES) >
                                        (double)get_hash_memory_limit()));
}

static bool adds_null_rows(const Plan *plan, Plan *const *child)
{
    if (!plan_is_join(plan))
        return false;

    const JoinType type = ((const Join *)plan)->jointype;
    return type != JOIN_INNER && (child != &plan->lefttree ||
                                  (type != JOIN_LEFT && type != JOIN_SEMI && type != JOIN_ANTI));
}

static Placement as_trial(Placement placement)
{
    placement.is_trial = true;
    return placement;
}

/* Puts, for each Var, the entry of a target list that it names. */
static Node *substitute(Node *node, void *targetlist)
{
    if (node != NULL && IsA(node, Var))
        return (Node *)copyObject(
            list_nth_node(TargetEntry, targetlist, ((Var *)node)->varattno - 1)->expr);
    return expression_tree_mutator(node, substitute, targetlist);
}

static bool supply_row(Placement placement, Plan *plan, Demand demand, Expr **row, bool is_extra);
static bool ask_child(Placement placement, Plan **child, Demand demand, Expr *row);

static bool ask_projection(Placement placement, Plan *plan, Demand demand, Expr *row)
{
    if (IsA(row, Var))
        return supply_row(
            placement, plan, demand,
            &list_nth_node(TargetEntry, plan->targetlist, ((Var *)row)->varattno - 1)->expr, false);

    Expr *column = (Expr *)substitute((Node *)row, plan->targetlist);
    if (!supply_row(placement, plan, demand, &column, true))
        return false;
    if (!placement.is_trial)
        plan_add_column(plan, column);
    return true;
}

static Expr *null_like(const Expr *row)
{
    const Node *node = (const Node *)row;

    return (Expr *)makeNullConst(exprType(node), exprTypmod(node), exprCollation(node));
}

/* For a plan that returns its children's rows as they are. One child that has a node will do. */
static bool ask_members(Placement placement, Plan *plan, Demand demand, Expr *row)
{
    List *members = plan_children(plan);
    bool is_possible = false;
    ListCell *cell;

    if (IsA(plan, Append) && ((Append *)plan)->nasyncplans > 0 && !IsA(row, Var))
        return false;
    foreach (cell, members)
        is_possible = is_possible || ask_child(as_trial(placement), lfirst(cell),
                                               demand_on(plan, lfirst(cell), demand), row);
    if (!is_possible || placement.is_trial)
        return is_possible;

    foreach (cell, members) {
        Plan **member = lfirst(cell);

        if (ask_child(placement, member, demand_on(plan, member, demand), row) || IsA(row, Var))
            continue;
        if (!plan_projects(*member))
            *member = plan_under_result(*member);
        plan_add_column(*member, null_like(row));
        *placement.has_gaps = true;
    }
    if (!IsA(row, Var))
        plan_add_column(plan, (Expr *)makeVarFromTargetEntry(
                                  OUTER_VAR, llast((*(Plan **)linitial(members))->targetlist)));
    return true;
}

/* For a plan that cannot be split. The node goes on top of it. */
static bool ask_above(Placement placement, Plan **child, Demand demand, Expr *row)
{
    if (demand.may_stop_early || !allows_node(*child, demand) ||
        !safety_plan_is_harmless(placement.safety, *child))
        return false;
    if (placement.is_trial)
        return true;

    Plan *result = *child = plan_under_result(*child);
    Expr *mark = split_mark((Expr *)substitute((Node *)row, result->targetlist), !IsA(row, Var));

    *placement.has_gaps = true;
    if (IsA(row, Var))
        list_nth_node(TargetEntry, result->targetlist, ((Var *)row)->varattno - 1)->expr = mark;
    else
        plan_add_column(result, mark);
    return true;
}

/*
 * Has a child's rows read ahead, for the sake of an expression over its columns. Unless that is a
 * plain Var, the child gets a last column for it.
 */
static bool ask_child(Placement placement, Plan **child, Demand demand, Expr *row)
{
    Plan *plan = *child;

    if (!IsA(row, Var) && list_length(plan->targetlist) >= MaxTupleAttributeNumber)
        return false;
    if (plan_projects(plan))
        return ask_projection(placement, plan, demand, row);
    if (!IsA(plan, Append) && !IsA(plan, MergeAppend) && !IsA(plan, Limit))
        return ask_above(placement, child, demand, row);

    /* Small partitions fill a block only together. */
    if (plan->plan_rows < (double)BLOCK_ROWS * list_length(plan_children(plan)) &&
        ask_above(placement, child, demand, row))
        return true;
    return ask_members(placement, plan, demand, row);
}

static Expr *or_else(Expr *ahead, Expr *original)
{
    CoalesceExpr *either = makeNode(CoalesceExpr);

    either->coalescetype = exprType((Node *)original);
    either->coalescecollid = exprCollation((Node *)original);
    either->args = list_make2(ahead, original);
    either->location = OWN_LOCATION;
    return &either->xpr;
}

static bool supply_from_child(Placement placement, Plan *plan, Plan **child, Demand demand,
                              Expr **row, bool is_extra)
{
    bool has_gaps = false;

    if (child == NULL || !streams(plan, child))
        return false;
    if (!is_extra)
        placement = (Placement){placement.safety, placement.is_trial, false, &has_gaps};
    placement.is_past_uneven_join |= loses_rows(plan, *child) || adds_null_rows(plan, child);
    if (!ask_child(placement, child, demand_on(plan, child, demand), *row))
        return false;
    if (!placement.is_trial && !IsA(*row, Var)) {
        const int varno = linitial_node(Var, vars_of((Node *)*row))->varno;
        Expr *column = (Expr *)makeVarFromTargetEntry(varno, llast((*child)->targetlist));

        *row = has_gaps ? or_else(column, *row) : column;
    }
    return true;
}

/* `child` is the row's sole_source. */
static bool supply_here(Placement placement, Plan *plan, Plan **child, Demand demand, Expr **row,
                        bool is_extra)
{
    const bool is_searched =
        IsA(plan, NestLoop) && child == &plan->righttree && ((NestLoop *)plan)->nestParams != NIL;

    /* One row joined to many models is still one row. */
    if ((child != NULL && !is_searched && !has_many_rows(*child)) || !allows_node(plan, demand) ||
        !split_is_safe(placement.safety, plan, demand))
        return false;
    if (placement.is_trial)
        return true;

    const bool is_from_table =
        plan_is_table_scan(plan) && (is_table_row((Node *)*row) || is_row_of_columns((Node *)*row));
    const bool is_attempted =
        !IsA(*row, Var) && (!is_from_table || (is_extra && placement.is_past_uneven_join));

    if (is_extra)
        *placement.has_gaps |= is_attempted || placement.is_past_uneven_join;
    *row = is_attempted && !is_extra ? or_else(split_mark(copyObject(*row), true), *row)
                                     : split_mark(*row, is_attempted);
    return true;
}

/*
 * Has an expression of the plan read ahead, and changes it to suit. One that `is_extra` is a column
 * that only this file knows of, which may be NULL and must not fail.
 */
static bool supply_row(Placement placement, Plan *plan, Demand demand, Expr **row, bool is_extra)
{
    check_stack_depth();
    while (IsA(*row, RelabelType))
        row = &((RelabelType *)*row)->arg;
    if (split_is_mark((Node *)*row) ||
        (IsA(*row, CoalesceExpr) && ((CoalesceExpr *)*row)->location == OWN_LOCATION))
        return !is_extra;
    if (vars_of((Node *)*row) == NIL || get_typbyval(exprType((Node *)*row)) ||
        !safety_can_attempt(placement.safety, (Node *)*row))
        return false;

    Plan **child = sole_source(plan, *row);
    if (child != NULL && loses_rows(plan, *child) &&
        scoring_calls((Node *)((Join *)plan)->joinqual) == NIL &&
        supply_here(placement, plan, child, demand, row, is_extra))
        return true;
    return supply_from_child(placement, plan, child, demand, row, is_extra) ||
           supply_here(placement, plan, child, demand, row, is_extra);
}

static bool collect_aggregates(Node *node, void *context)
{
    List **aggregates = context;

    if (node == NULL)
        return false;
    if (!IsA(node, Aggref))
        return expression_tree_walker(node, collect_aggregates, context);

    /* Direct arguments, as in percentile_cont(0.5), are computed only once for each group. */
    const Aggref *aggregate = (Aggref *)node;
    *aggregates =
        lappend(*aggregates, aggregate->aggdirectargs == NIL
                                 ? node
                                 : (Node *)list_make2(aggregate->args, aggregate->aggfilter));
    return false;
}

/* The calls that the plan makes as its rows arrive. */
static List *calls_for_each_row(const Plan *plan)
{
    List *aggregates = NIL;

    if (plan_projects(plan) || IsA(plan, ProjectSet))
        return scoring_calls((Node *)plan_expressions(plan));
    if (IsA(plan, Agg))
        collect_aggregates((Node *)plan_expressions(plan), &aggregates);
    return scoring_calls((Node *)aggregates);
}

static bool mark_rows(Placement placement, Plan *plan, Demand demand)
{
    bool found = false;
    ListCell *cell;

    check_stack_depth();
    foreach (cell, calls_for_each_row(plan))
        found |= supply_row(placement, plan, demand, ((ScoringCall *)lfirst(cell))->row, false);
    foreach (cell, plan_children(plan)) {
        Plan **child = lfirst(cell);

        if (found && placement.is_trial)
            break;
        found |= mark_rows(placement, *child, demand_on(plan, child, demand));
    }
    return found;
}

static bool leads_to_mark(Plan *plan)
{
    ListCell *cell;

    foreach (cell, plan_children(plan))
        if (leads_to_mark(*(Plan **)lfirst(cell)))
            return true;
    return split_is_wanted(plan);
}

static void split_marked(const Safety *safety, Plan **plan, Demand demand)
{
    ListCell *cell;

    foreach (cell, plan_children(*plan)) {
        Plan **child = lfirst(cell);

        if (leads_to_mark(*child)) {
            prune_columns(*plan, child);
            split_marked(safety, child, demand_on(*plan, child, demand));
        }
    }
    if (split_is_wanted(*plan))
        *plan = split_plan(safety, *plan, demand);
}

bool placement_is_possible(const Safety *safety, Plan *plan, Demand demand)
{
    return mark_rows((Placement){.safety = safety, .is_trial = true}, plan, demand);
}

void placement_apply(const Safety *safety, Plan **plan, Demand demand)
{
    if (mark_rows((Placement){.safety = safety}, *plan, demand))
        split_marked(safety, plan, demand);
}
