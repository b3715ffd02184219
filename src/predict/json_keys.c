/*
 * Working out what a key means compares it with every column. Rows mostly repeat the same keys, so
 * the answers are kept in a hash table, which is emptied if the keys turn out to be endless.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "columns/column_name.h"
#include "predict/json_keys.h"

/* Beyond one for each column. */
#define MOST_KEPT_KEYS 4096
#define LONGEST_KEPT_KEY 256

typedef struct Key {
    const char *bytes;
    int length;
} Key;

typedef struct KeptKey {
    Key key;
    KeyMeaning meaning;
    char status;
} KeptKey;

#define SH_PREFIX kept
#define SH_ELEMENT_TYPE KeptKey
#define SH_KEY_TYPE Key
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *)(key).bytes, (key).length)
#define SH_EQUAL(table, a, b) \
    ((a).length == (b).length && memcmp((a).bytes, (b).bytes, (a).length) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct JsonKeys {
    kept_hash *table;
    MemoryContext texts; /* of the keys in the table */
};

JsonKeys *json_keys_create(const RowShape *shape)
{
    JsonKeys *keys = MemoryContextAlloc(shape->context, sizeof *keys);

    keys->table = kept_create(shape->context, shape->column_count, NULL);
    keys->texts = AllocSetContextCreate(shape->context, "bonsai JSON keys", ALLOCSET_SMALL_SIZES);
    return keys;
}

static bool names_other_column(const Model *model, const char *name, NameMatch match)
{
    const char *const others[] = {model->label, model->weight, model->group};

    for (size_t i = 0; i < lengthof(others); i++)
        if (others[i] != NULL && names_match(others[i], name, match))
            return true;
    return false;
}

static KeyMeaning meaning_of(const RowShape *shape, const char *name)
{
    CHECK_FOR_INTERRUPTS();
    for (NameMatch match = MATCH_EXACT; match < NAME_MATCH_COUNT; match++) {
        KeyMeaning meaning = {KEY_UNKNOWN, -1};

        for (int32 i = 0; i < shape->column_count; i++) {
            const char *own = shape->columns[i].column.name;

            if (!names_match(own, name, match))
                continue;
            if (match == MATCH_EXACT)
                return (KeyMeaning){KEY_EXACT, i};
            /* "AGE" may stand for "age", unless the model also has "Age". */
            if (meaning.kind == KEY_UNKNOWN)
                meaning = (KeyMeaning){KEY_ALIKE, i};
            else if (strcmp(own, shape->columns[meaning.column].column.name) != 0)
                meaning.kind = KEY_NEAR;
        }
        if (meaning.kind != KEY_UNKNOWN)
            return meaning;
        if (names_other_column(shape->model, name, match))
            return (KeyMeaning){KEY_UNWANTED, -1};
    }
    for (int32 i = 0; i < shape->column_count; i++)
        if (names_are_near(shape->columns[i].column.name, name))
            return (KeyMeaning){KEY_NEAR, i};
    return (KeyMeaning){KEY_UNKNOWN, -1};
}

KeyMeaning json_key_meaning(JsonKeys *keys, const RowShape *shape, const char *key, int length)
{
    const KeptKey *known = kept_lookup(keys->table, (Key){key, length});
    bool found;

    if (known != NULL)
        return known->meaning;

    const KeyMeaning meaning = meaning_of(shape, utf8_string_from_server(pnstrdup(key, length)));
    if (length > LONGEST_KEPT_KEY)
        return meaning;
    if (keys->table->members >= (uint32)shape->column_count + MOST_KEPT_KEYS) {
        kept_reset(keys->table);
        MemoryContextReset(keys->texts);
    }

    const Key copy = {memcpy(MemoryContextAlloc(keys->texts, length), key, length), length};
    kept_insert(keys->table, copy, &found)->meaning = meaning;
    return meaning;
}
