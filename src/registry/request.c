#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "common/words.h"
#include "options/table.h"
#include "registry/request.h"
#include "registry/store.h"
#include "train/selection.h"

#define DEFAULT_KEPT_VERSIONS 10

/* The live version and the challenger. */
#define FEWEST_KEPT_VERSIONS 2

/* Returns false for an option of training's. */
static bool read_own_option(Request *request, const JsonMember *member)
{
    const Setting setting = {.key = member->key, .value = member->value};
    double number;

    if (!word_in_list(member->key, "tolerance keep_versions scheduled"))
        return false;
    if (member->value->type == jbvNull)
        return true;
    if (word_in_list(member->key, "tolerance")) {
        if (!value_number(member->value, &request->tolerance) || request->tolerance < 0)
            refuse_setting(&setting, "a number that is not negative");
    } else if (word_in_list(member->key, "keep_versions")) {
        if (!value_number(member->value, &number) || number != floor(number) ||
            number < FEWEST_KEPT_VERSIONS || number > PG_INT32_MAX)
            refuse_setting(&setting, psprintf("an integer of at least %d", FEWEST_KEPT_VERSIONS));
        request->keep_versions = (int)number;
    } else if (!value_boolean(member->value, &request->scheduled))
        refuse_setting(&setting, "true or false");
    return true;
}

Request *request_read(FunctionCallInfo fcinfo, int first)
{
    Request *request = palloc(sizeof(Request));
    ListCell *cell;

    *request = (Request){
        .schema = extension_schema(fcinfo),
        .name = name_to_change(fcinfo),
        .relation = PG_ARGISNULL(first) ? InvalidOid : PG_GETARG_OID(first),
        .label_name = TextDatumGetCString(argument_not_null(fcinfo, first + 1, "label")),
        .json = options_from_argument(fcinfo, first + 2),
        .tolerance = DEFAULT_TOLERANCE,
        .keep_versions = DEFAULT_KEPT_VERSIONS,
        .scheduled = application_name != NULL && strcmp(application_name, "pg_cron") == 0,
    };

    const JsonbValue *options = value_of_jsonb(request->json);
    if (!value_is_object(options))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("the options must be a JSON object"),
                        errhint("Write them as in '{\"tolerance\": 0.5}'.")));
    foreach (cell, value_members(options))
        if (!read_own_option(request, lfirst(cell)))
            request->members = lappend(request->members, lfirst(cell));
    return request;
}

void request_open_source(Request *request)
{
    if (!OidIsValid(request->relation))
        ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the source does not exist"),
                        errhint("If it was renamed, call bonsai_schedule again.")));
    request->source = source_from_relation(request->relation);
    request->label = select_label(request->source, request->label_name, "argument \"label\"");
}

const char *request_source_name(const Request *request)
{
    const char *name = get_rel_name(request->relation);

    if (name == NULL)
        return NULL;
    return quote_qualified_identifier(get_namespace_name(get_rel_namespace(request->relation)),
                                      name);
}

static List *members_for(const Request *request, const char *option)
{
    List *members = NIL;
    const ListCell *cell;

    foreach (cell, request->members) {
        const JsonMember *member = lfirst(cell);
        if (option == NULL || option_named(member->key) == option_named(option))
            members = lappend(members, lfirst(cell));
    }
    return members;
}

void request_remove_option(Request *request, const char *option)
{
    request->members = list_difference_ptr(request->members, members_for(request, option));
}

void request_default_option(Request *request, const char *option, const char *json)
{
    if (members_for(request, option) != NIL)
        return;

    JsonMember *member = palloc(sizeof(JsonMember));
    *member = (JsonMember){option, value_of_json_text(json)};
    request->members = lappend(request->members, member);
}

Options *request_options(const Request *request, const char *option)
{
    JsonbParseState *state = NULL;
    const ListCell *cell;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    foreach (cell, members_for(request, option)) {
        const JsonMember *member = lfirst(cell);
        pushJsonbValue(&state, WJB_KEY, (JsonbValue *)value_of_text(member->key));
        pushJsonbValue(&state, WJB_VALUE, (JsonbValue *)member->value);
    }
    return options_read(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)),
                        request->source, request->label, NULL);
}
