/* Getting about in a finished plan, whose Vars name the columns of each node's children. */
#ifndef BONSAI_BATCH_PLAN_TREE_H
#define BONSAI_BATCH_PLAN_TREE_H

#include "nodes/plannodes.h"

/* A Plan ** for each child. Those of other extensions' nodes are left to them. */
List *plan_children(Plan *plan);

/* A scan whose current row is a table's own tuple. */
bool plan_is_table_scan(const Plan *plan);
bool plan_is_join(const Plan *plan);

/* Whether it computes its target list, row by row, from the current rows of its inputs. */
bool plan_projects(const Plan *plan);

/* What it evaluates for each row: its target list, its filter and any join filter. */
List *plan_expressions(const Plan *plan);

/* A Result that passes on the plan's rows. */
Plan *plan_under_result(Plan *plan);

/* Adds a column, which a whole-row reference to the plan's rows will not include. */
void plan_add_column(Plan *plan, Expr *expression);

/* Whether it is the whole row of the scanned table, perhaps as a row of the table's parent. */
bool is_table_row(const Node *expression);

/* Whether it is a ROW(...) of plain columns of the scanned table, as a simple view's row is. */
bool is_row_of_columns(const Node *expression);

/* Each Var in the expression, also within aggregates. */
List *vars_of(Node *expression);

#endif
