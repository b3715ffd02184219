/*
 * Exact SHAP values, as TreeSHAP defines them: a column's contribution is its Shapley value in a
 * game where the columns are the players, and a split on a column that is not playing sends the row
 * both ways in proportion to the children's covers. They are computed here as an integral.
 *
 * Take a leaf, and a column j that its path tests. Let z be the share of the cover that passes
 * those tests, and o be 1 if the row passes them all, else 0. With f(t) = z (1 - t) + o t, the leaf
 * adds to the Shapley value of column i
 *
 *     value * (o_i - z_i) * integral from 0 to 1 of the product of f_j(t) over all j but i,
 *
 * since Shapley's weights are Beta integrals. The integrand is a polynomial of a degree below the
 * tree's depth, so Gauss-Legendre quadrature with half as many points is exact. At each point, one
 * walk of the tree serves all leaves: the product of all f goes down, and the sum of value *
 * product comes up. An edge credits its column with that sum times the change that it makes in (o -
 * z) / f, which also takes back what edges above it credited to the same column.
 *
 * That costs nodes * depth / 2, where the original algorithm costs leaves * depth * depth.
 *
 * In a vector tree, the sums that come up would be vectors. It is cheaper to apply the formula at
 * each leaf: all but `value` is the same for every output, so one walk serves them all.
 *
 * A feature that reads several columns is one more player, and they share its value equally.
 */
#include "model/shap.h"

#include <stdlib.h>

#include "math/portable.h"
#include "model/predict.h"

#define LANES 4

/*
 * A quadrature rule is a set of points and weights. A walk of the tree carries LANES points at
 * once, and rule r takes walks_of_rule(r) walks. Each tree uses the smallest rule that is exact for
 * it.
 */
#define RULE_COUNT 11
_Static_assert(2 * LANES * (1 << (RULE_COUNT - 2)) >= MAX_TREE_DEPTH,
               "the last rule must be exact for the deepest tree");

#define PI 3.14159265358979323846

/* One number for each of the points that a walk carries. */
typedef double Lanes __attribute__((vector_size(LANES * sizeof(double)), aligned(sizeof(double))));

typedef struct Points {
    Lanes t;
    Lanes rest; /* 1 - t */
    Lanes weight;
    Lanes weight_over_rest;
} Points;

/* What the path from the root to this node says of a column. The letters are those above. */
typedef struct Player {
    bool is_on_path;    /* kept only in vector trees, and while preparing */
    bool row_left_path; /* o = 0 */
    double share;       /* z */
    Lanes inverse;      /* 1 / f, while o = 1 */
} Player;

struct Explainer {
    const Model *model;
    Model *memory; /* an empty model, for its allocator */
    double *biases;
    int32_t player_count; /* the columns, and then the features that read several */
    int32_t *player_of_feature;
    double *credits; /* output by output, one for each player */
    uint8_t *rule_of_tree;
    Points *rules[RULE_COUNT];
    double *values; /* of each feature, in the row */
    Player *players;

    /* Only if there are vector trees. */
    int32_t *path;          /* the distinct columns that are tested above a node */
    double *vector_credits; /* player by player, one for each output */
};

typedef struct Walk {
    const Explainer *explainer;
    const ModelNode *nodes;
    Points points;
    double *contributions;
    void (*poll)(void);
} Walk;

static double left_share(const ModelNode *nodes, const ModelNode *split)
{
    const double both = nodes[split->left].cover + nodes[split->left + 1].cover;

    return both > 0 ? nodes[split->left].cover / both : 0.5;
}

static void visit_split(const Walk *walk, const ModelNode *split, const Lanes *product, Lanes *sum);

PORTABLE void visit(const Walk *walk, const ModelNode *node, const Lanes *product, Lanes *sum)
{
    if (node->feature != NODE_LEAF)
        visit_split(walk, node, product, sum);
    else
        *sum = *product * node->value;
}

/* With o = 0, more splits on the column only scale z, and change no column's credit here. */
PORTABLE void visit_both(const Walk *walk, const ModelNode *split, const Lanes *product, Lanes *sum)
{
    const double share = left_share(walk->nodes, split);
    const Lanes products[2] = {*product * share, *product * (1 - share)};
    Lanes sums[2];

    visit(walk, &walk->nodes[split->left], &products[0], &sums[0]);
    visit(walk, &walk->nodes[split->left + 1], &products[1], &sums[1]);
    *sum = sums[0] + sums[1];
}

static void visit_split(const Walk *walk, const ModelNode *split, const Lanes *product, Lanes *sum)
{
    const Explainer *explainer = walk->explainer;
    const Points *points = &walk->points;
    const int32_t column = explainer->player_of_feature[split->feature];
    Player *player = &explainer->players[column];

    if (player->row_left_path) {
        visit_both(walk, split, product, sum);
        return;
    }

    const double share_before = player->share;
    const Lanes inverse_before = player->inverse;
    const int32_t taken = split_child(explainer->model, split, explainer->values[split->feature]);
    const int32_t other = 2 * split->left + 1 - taken;
    const double goes_left = left_share(walk->nodes, split);
    const double shares[2] = {share_before * goes_left, share_before * (1 - goes_left)};
    const double taken_share = shares[taken - split->left];
    const Lanes factor = taken_share * points->rest + points->t;
    const Lanes inverse = 1 / factor;
    const Lanes without = *product * inverse_before;
    const Lanes taken_product = without * factor;
    const Lanes other_product = without * (shares[other - split->left] * points->rest);
    Lanes taken_sum;
    Lanes other_sum;

    player->share = taken_share;
    player->inverse = inverse;
    visit(walk, &walk->nodes[taken], &taken_product, &taken_sum);
    player->row_left_path = true;
    visit(walk, &walk->nodes[other], &other_product, &other_sum);
    player->row_left_path = false;
    player->share = share_before;
    player->inverse = inverse_before;
    *sum = taken_sum + other_sum;

    const Lanes credit = points->weight * (taken_sum * ((1 - taken_share) * inverse) -
                                           *sum * ((1 - share_before) * inverse_before)) -
                         points->weight_over_rest * other_sum;
    walk->contributions[column] += (credit[0] + credit[2]) + (credit[1] + credit[3]);
}

static void credit_vector_leaf(const Walk *walk, const float *values, const Lanes *product,
                               int32_t path_length)
{
    const Explainer *explainer = walk->explainer;
    const Points *points = &walk->points;
    const int32_t outputs = explainer->model->output_count;

    for (int32_t i = 0; i < path_length; i++) {
        const Player *player = &explainer->players[explainer->path[i]];
        double *credits = explainer->vector_credits + (size_t)explainer->path[i] * outputs;
        const Lanes terms =
            *product * (player->row_left_path
                            ? -points->weight_over_rest
                            : points->weight * ((1 - player->share) * player->inverse));
        const double weight = (terms[0] + terms[2]) + (terms[1] + terms[3]);
        int32_t k = 0;

        for (; k + LANES <= outputs; k += LANES)
            *(Lanes *)(credits + k) +=
                weight * (Lanes){values[k], values[k + 1], values[k + 2], values[k + 3]};
        for (; k < outputs; k++)
            credits[k] += weight * values[k];
    }
}

static void visit_vector_node(const Walk *walk, const ModelNode *node, const Lanes *product,
                              int32_t path_length)
{
    if (node->feature == NODE_LEAF) {
        if (walk->poll != NULL)
            walk->poll();
        credit_vector_leaf(walk, node->values, product, path_length);
        return;
    }

    const Explainer *explainer = walk->explainer;
    const int32_t column = explainer->player_of_feature[node->feature];
    Player *player = &explainer->players[column];
    const Player before = *player;
    const int32_t taken = split_child(explainer->model, node, explainer->values[node->feature]);
    const double goes_left = left_share(walk->nodes, node);

    if (!before.is_on_path)
        explainer->path[path_length++] = column;
    player->is_on_path = true;
    for (int32_t child = node->left; child <= node->left + 1; child++) {
        const double share = child == node->left ? goes_left : 1 - goes_left;
        Lanes child_product = *product * share;

        if (!before.row_left_path) {
            player->row_left_path = child != taken;
            player->share = before.share * share;

            Lanes factor = player->share * walk->points.rest;
            if (child == taken) {
                factor += walk->points.t;
                player->inverse = 1 / factor;
            }
            child_product = *product * before.inverse * factor;
        }
        visit_vector_node(walk, &walk->nodes[child], &child_product, path_length);
    }
    *player = before;
}

static int32_t walks_of_rule(int rule)
{
    return rule < 4 ? rule + 1 : 1 << (rule - 1);
}

static void credit_columns(const Explainer *explainer, int32_t output, double *contributions)
{
    const Model *model = explainer->model;
    const double *credits = explainer->credits + (size_t)output * explainer->player_count;

    memcpy(contributions, credits, model->column_count * sizeof *credits);
    contributions[model->column_count] = explainer->biases[output];
    if (explainer->player_count == model->column_count)
        return;
    for (int32_t i = 0; i < model->feature_count; i++) {
        const int32_t player = explainer->player_of_feature[i];
        int32_t columns[MAX_FEATURE_INPUTS];
        const int32_t count =
            player < model->column_count ? 0 : feature_columns(model, &model->features[i], columns);

        for (int32_t j = 0; j < count; j++)
            contributions[columns[j]] += credits[player] / count;
    }
}

void explainer_explain(Explainer *explainer, const FieldValue *fields, double *contributions,
                       void (*poll)(void))
{
    const Model *model = explainer->model;
    const size_t stride = explainer->player_count;
    const Lanes ones = {1, 1, 1, 1};

    memset(explainer->credits, 0, model->output_count * stride * sizeof(double));
    for (int32_t i = 0; i < model->feature_count; i++)
        explainer->values[i] = feature_value(model, &model->features[i], fields);
    /* A poll that did not return has left the last row's state. */
    for (int32_t i = 0; i < explainer->player_count; i++)
        explainer->players[i] = (Player){.share = 1, .inverse = {1, 1, 1, 1}};
    if (explainer->vector_credits != NULL)
        memset(explainer->vector_credits, 0, sizeof(double) * stride * model->output_count);

    for (int32_t t = 0; t < model->tree_count; t++) {
        const ModelTree *tree = &model->trees[t];
        const int rule = explainer->rule_of_tree[t];

        for (int32_t i = 0; i < walks_of_rule(rule); i++) {
            const Walk walk = {explainer, tree->nodes, explainer->rules[rule][i],
                               explainer->credits + tree_first_output(tree) * stride, poll};
            Lanes sum;

            if (poll != NULL)
                poll();
            if (is_vector_tree(tree))
                visit_vector_node(&walk, tree->nodes, &ones, 0);
            else
                visit(&walk, tree->nodes, &ones, &sum);
        }
    }

    const double *credit = explainer->vector_credits;
    for (int32_t i = 0; credit != NULL && i < explainer->player_count; i++)
        for (int32_t output = 0; output < model->output_count; output++)
            explainer->credits[output * stride + i] += *credit++;
    for (int32_t output = 0; output < model->output_count; output++)
        credit_columns(explainer, output,
                       contributions + (size_t)output * (model->column_count + 1));
}

/* The Legendre polynomial of a degree at x, by its recurrence, and its slope. */
static double legendre(int32_t degree, double x, double *slope)
{
    double value = x;
    double previous = 1;

    for (int32_t n = 2; n <= degree; n++) {
        const double next = ((2 * n - 1) * x * value - (n - 1) * previous) / n;

        previous = value;
        value = next;
    }
    *slope = degree * (x * value - previous) / (x * x - 1);
    return value;
}

/* Gauss-Legendre points are the roots of the polynomial, moved from [-1, 1] to [0, 1]. */
static void fill_rule(Points *points, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        Points *walk = &points[i / LANES];
        double root = cos(PI * (i + 0.75) / (count + 0.5));
        double slope;

        /* From this guess, Newton's method has converged after four steps. */
        for (int step = 0; step < 6; step++) {
            const double value = legendre(count, root, &slope);

            root -= value / slope;
        }

        const double weight = 1 / ((1 - root * root) * slope * slope);
        walk->t[i % LANES] = (1 + root) / 2;
        walk->rest[i % LANES] = (1 - root) / 2;
        walk->weight[i % LANES] = weight;
        walk->weight_over_rest[i % LANES] = weight / walk->rest[i % LANES];
    }
}

/* The cover-weighted mean of a subtree's leaves. `columns` counts the distinct columns that are
 * tested above the node, and *most is raised to the largest such count at any leaf. */
static double subtree_mean(Explainer *explainer, const ModelTree *tree, const ModelNode *node,
                           int32_t output, int32_t columns, int32_t *most)
{
    if (node->feature == NODE_LEAF) {
        *most = GREATER(*most, columns);
        return leaf_value(tree, node, output);
    }

    const ModelNode *nodes = tree->nodes;
    bool *is_on_path = &explainer->players[explainer->player_of_feature[node->feature]].is_on_path;
    const bool was_on_path = *is_on_path;
    const double share = left_share(nodes, node);

    *is_on_path = true;

    const double left =
        subtree_mean(explainer, tree, &nodes[node->left], output, columns + !was_on_path, most);
    const double right =
        subtree_mean(explainer, tree, &nodes[node->left + 1], output, columns + !was_on_path, most);
    *is_on_path = was_on_path;
    return share * left + (1 - share) * right;
}

static bool prepare_tree(Explainer *explainer, int32_t index)
{
    const ModelTree *tree = &explainer->model->trees[index];
    int32_t columns = 0;
    int rule = 0;

    for (int32_t i = 0; i < tree_output_count(explainer->model, tree); i++) {
        const int32_t output = tree_first_output(tree) + i;

        explainer->biases[output] +=
            subtree_mean(explainer, tree, tree->nodes, output, 0, &columns);
    }
    while (2 * LANES * walks_of_rule(rule) < columns)
        rule++;
    explainer->rule_of_tree[index] = (uint8_t)rule;
    if (explainer->rules[rule] == NULL) {
        explainer->rules[rule] =
            model_allocate(explainer->memory, walks_of_rule(rule), sizeof(Points));
        if (explainer->rules[rule] == NULL)
            return false;
        fill_rule(explainer->rules[rule], LANES * walks_of_rule(rule));
    }
    return true;
}

static bool number_players(Explainer *explainer)
{
    const Model *model = explainer->model;
    int32_t *players = model_allocate(explainer->memory, model->feature_count, sizeof *players);

    explainer->player_of_feature = players;
    explainer->player_count = model->column_count;
    for (int32_t i = 0; players != NULL && i < model->feature_count; i++) {
        int32_t columns[MAX_FEATURE_INPUTS] = {0};

        players[i] = feature_columns(model, &model->features[i], columns) > 1
                         ? explainer->player_count++
                         : columns[0];
    }
    return players != NULL;
}

static bool prepare(Explainer *explainer, const Model *model)
{
    Model *memory = explainer->memory;

    explainer->model = model;
    if (!number_players(explainer))
        return false;

    const int32_t players = explainer->player_count;
    explainer->biases = model_allocate(memory, model->output_count, sizeof(double));
    explainer->credits = model_allocate(memory, players, model->output_count * sizeof(double));
    explainer->rule_of_tree = model_allocate(memory, model->tree_count, sizeof(uint8_t));
    explainer->values = model_allocate(memory, model->feature_count, sizeof(double));
    explainer->players = model_allocate(memory, players, sizeof(Player));
    if (!explainer->biases || !explainer->credits || !explainer->rule_of_tree ||
        !explainer->values || !explainer->players)
        return false;
    if (has_vector_trees(model)) {
        explainer->path = model_allocate(memory, players, sizeof(int32_t));
        explainer->vector_credits =
            model_allocate(memory, players, model->output_count * sizeof(double));
        if (!explainer->path || !explainer->vector_credits)
            return false;
    }

    for (int32_t i = 0; i < model->output_count; i++)
        explainer->biases[i] = model->base_scores[i];
    for (int32_t i = 0; i < model->tree_count; i++)
        if (!prepare_tree(explainer, i))
            return false;
    return true;
}

Explainer *explainer_create(const Model *model)
{
    Explainer *explainer = calloc(1, sizeof *explainer);

    if (explainer != NULL && (explainer->memory = model_create()) != NULL &&
        prepare(explainer, model))
        return explainer;
    explainer_destroy(explainer);
    return NULL;
}

void explainer_destroy(Explainer *explainer)
{
    if (explainer != NULL)
        model_destroy(explainer->memory);
    free(explainer);
}

size_t explainer_memory(const Explainer *explainer)
{
    return sizeof *explainer + model_memory(explainer->memory);
}
