/*
 * bonsai_explain_parts shares each column's contribution among its paths and terms.
 *
 * SHAP values are found a second time, with each path, each tested term and each part's scores as a
 * player. Those of a column's players do not quite add up to the column's own, since the games
 * differ, so the difference is spread over them by their sizes. A score's value then goes to the
 * row's terms in proportion to their weights.
 */
#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "common/result_set.h"
#include "common/utf8.h"
#include "model/shap.h"
#include "predict/explain.h"
#include "predict/parts.h"
#include "predict/predictor.h"

PG_FUNCTION_INFO_V1(bonsai_explain_parts);

/* Where a row's weights nearly cancel, this keeps their shares of a score from blowing up. */
#define SHARE_DAMPING 0.05

/* A model whose columns are the players, of which only the fields are filled in. */
typedef struct Game {
    Model players;
    Explainer *explainer;
} Game;

/* One output's lines for one row. */
typedef struct Explanation {
    ResultSet *result;
    const Model *model;
    const Game *game;
    int32 output;
    double *shares; /* [player] */
} Explanation;

static void add_player(Model *players, int32 first_field, int32 field_count)
{
    if (field_count > 0)
        players->columns[players->column_count++] =
            (ModelColumn){.first_field = first_field, .field_count = field_count};
}

static void *build_game(const Model *model, size_t *malloced)
{
    const Model *unfolded = unfolded_model(model);
    Game *game = palloc(sizeof *game);
    Model *players = &game->players;

    *players = *model;
    players->columns = palloc(model->field_count * sizeof(ModelColumn));
    players->column_count = 0;
    for (int32 i = 0; i < unfolded->column_count; i++) {
        const ModelColumn *part = &unfolded->columns[i];

        if (part->vocabulary == NULL) {
            players->columns[players->column_count++] = *part;
            continue;
        }
        add_player(players, part->first_field, 1);
        add_player(players, first_score_field(part), part->vocabulary->score_count);
        for (int32 j = 0; j < part->vocabulary->tested_count; j++)
            add_player(players, first_term_field(part) + j, 1);
    }
    game->explainer = explainer_in_context(players, malloced);
    return game;
}

static double *share_of(const Explanation *explanation, int32 field)
{
    return &explanation->shares[model_column_of_field(&explanation->game->players, field)];
}

static void fit_shares(const Explanation *explanation, const ModelColumn *column, double total)
{
    double *first = share_of(explanation, column->first_field);
    const double *last = share_of(explanation, column->first_field + column->field_count - 1);
    double size = 0;

    for (const double *share = first; share <= last; share++) {
        total -= *share;
        size += fabs(*share);
    }
    for (double *share = first; share <= last; share++)
        *share += size > 0 ? total * (fabs(*share) / size) : share == first ? total : 0;
}

/* `value` is in the server's encoding, unlike the names. */
static void add_line(const Explanation *explanation, const char *feature, const char *part,
                     const char *value, double contribution)
{
    result_add_text(explanation->result, class_of_output(explanation->model, explanation->output));
    result_add_text(explanation->result, feature);
    result_add_text(explanation->result, part);
    result_add(explanation->result, value != NULL ? CStringGetTextDatum(value) : 0, value == NULL);
    result_add_double(explanation->result, contribution);
}

/* Gives the terms their shares of the scores, and returns what is left of that. */
static double share_scores(const Explanation *explanation, const ModelColumn *part, TermList terms,
                           double *of_code)
{
    const Vocabulary *vocabulary = part->vocabulary;
    const int32 count = vocabulary->score_count;
    const float *weights = vocabulary->weights + Min(explanation->output, count - 1);
    const double whole = *share_of(explanation, first_score_field(part));
    double sum = 0;
    double squares = 0x1p-500;

    for (int32 i = 0; i < terms.count; i++) {
        const double weight = weights[(size_t)terms.codes[i] * count];

        sum += weight;
        squares += weight * weight;
    }

    /* A term never gets the sign opposite to its weight's. */
    const double slope = Max(whole * sum, 0) / (sum * sum + SHARE_DAMPING * squares);
    for (int32 i = 0; i < terms.count; i++)
        of_code[terms.codes[i]] += slope * weights[(size_t)terms.codes[i] * count];
    return whole - slope * sum;
}

/* Lists the terms that the row has, and those whose absence counts. Returns what is left over. */
static double add_terms(const Explanation *explanation, const ModelColumn *column,
                        const ModelColumn *part, TermList terms)
{
    const Vocabulary *vocabulary = part->vocabulary;
    const int32 count = explanation->model->dictionaries[vocabulary->dictionary].count;
    double *of_code = palloc0(count * sizeof *of_code);
    bool *is_present = palloc0(count);
    const double rest =
        vocabulary->score_count > 0 ? share_scores(explanation, part, terms, of_code) : 0;

    for (int32 i = 0; i < vocabulary->tested_count; i++)
        of_code[vocabulary->tested[i]] += *share_of(explanation, first_term_field(part) + i);
    for (int32 i = 0; i < terms.count; i++)
        is_present[terms.codes[i]] = true;
    for (int32 code = 0; code < count; code++)
        if (is_present[code] || of_code[code] != 0)
            add_line(explanation, column->name, term_name(explanation->model, part, code),
                     is_present[code] ? "true" : "false", of_code[code]);
    pfree(is_present);
    pfree(of_code);
    return rest;
}

static void add_parts(const Explanation *explanation, const ModelColumn *column, Document document)
{
    const Model *model = explanation->model;
    const ModelColumn *parts = column->parts;
    PartReader *reader =
        part_reader_init(palloc0(part_reader_size(model, parts, column->part_count)), model, parts,
                         column->part_count);
    double own = 0;

    if (!part_reader_read(reader, document, palloc(column->field_count * sizeof(FieldValue))))
        report_model_status(MODEL_NO_MEMORY);
    for (int32 i = 0; i < column->part_count; i++) {
        own += *share_of(explanation, parts[i].first_field);
        if (parts[i].vocabulary != NULL)
            own += add_terms(explanation, column, &parts[i], part_reader_terms(reader, i));
        if (i + 1 < column->part_count && strcmp(parts[i].name, parts[i + 1].name) == 0)
            continue;
        add_line(explanation, column->name, parts[i].name, path_value(document, parts[i].path),
                 own);
        own = 0;
    }
    pfree(reader);
}

Datum bonsai_explain_parts(PG_FUNCTION_ARGS)
{
    RowForm form;
    CachedModel *cached = scoring_arguments(fcinfo, &form);
    const Model *model = cached_model(cached);
    RowReader *reader = row_reader_create(model, (RowRequest){.all_documents = true});
    const Row *row = row_read(reader, form, PG_GETARG_DATUM(1));
    ResultSet result;

    result_begin(&result, fcinfo);
    if (isnan(row->offset))
        return (Datum)0;

    const Game *game = cached_model_attachment(cached, ATTACHMENT_PART_EXPLAINER, build_game);
    const size_t stride = game->players.column_count + 1;
    const double *totals = explain_row(cached, row);
    char **texts = row_column_texts(reader, form, PG_GETARG_DATUM(1));
    Explanation explanation = {&result, model, game, 0,
                               palloc(model->output_count * stride * sizeof(double))};

    explainer_explain(game->explainer, row->fields, explanation.shares, check_for_interrupts);
    for (; explanation.output < model->output_count; explanation.output++) {
        for (int32 i = 0; i < model->column_count; i++, totals++) {
            const ModelColumn *column = &model->columns[i];

            if (column->part_count == 0) {
                add_line(&explanation, column->name, NULL, texts[i], *totals);
                continue;
            }
            fit_shares(&explanation, column, *totals);
            add_parts(&explanation, column, row_document(reader, i));
        }
        if (model->offset != NULL)
            add_line(&explanation, model->offset, NULL, texts[model->column_count], row->offset);
        add_line(&explanation, NULL, NULL, NULL, *totals++);
        explanation.shares += stride;
    }
    return (Datum)0;
}
