/* Reads JSON values as people type them, and writes canonical JSON. */
#ifndef BONSAI_COMMON_JSON_VALUE_H
#define BONSAI_COMMON_JSON_VALUE_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef struct JsonMember {
    const char *key;
    const JsonbValue *value;
} JsonMember;

const JsonbValue *value_of_jsonb(Jsonb *json);
const JsonbValue *value_of_text(const char *string);
const JsonbValue *value_of_json_text(const char *json);

bool value_is_object(const JsonbValue *value);
bool value_is_array(const JsonbValue *value);

/* An object's JsonMembers. */
List *value_members(const JsonbValue *value);

/* An array's items; any other value is a list of one. */
List *value_items(const JsonbValue *value);

/* NULL for an array, an object or null. */
const char *value_text(const JsonbValue *value);

/* These also read a string that holds such a value. A number is finite. */
bool value_number(const JsonbValue *value, double *number);
bool value_boolean(const JsonbValue *value, bool *boolean);

/* For a message: the value as JSON, cut if it is long. */
const char *value_shown(const JsonbValue *value);

/* Canonical JSON is UTF-8; these take strings in the server's encoding. */
char *canonical_number(double number);
char *canonical_string(const char *string);
char *canonical_member(const char *key, const char *json);
char *canonical_array(const List *items);

/* Sorts the items bytewise and drops repeats. */
List *canonical_order(List *items);
char *canonical_object(List *members);

#endif
