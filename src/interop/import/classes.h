/* The names of an imported classifier's classes. */
#ifndef BONSAI_INTEROP_IMPORT_CLASSES_H
#define BONSAI_INTEROP_IMPORT_CLASSES_H

#include "interop/import/builder.h"

/* Whether each is written as PostgreSQL would write a number: "7" and "2.5", but not "07". */
bool names_are_numbers(NameList list);

/*
 * After import_set_objective, which numbers the classes: names them as the options ask. `saved`
 * are those that the file records, if any.
 */
void import_name_classes(Import *import, NameList saved, bool saved_are_numbers);

#endif
