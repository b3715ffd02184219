#include "interop/import/classes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is_plain_number(const char *name)
{
    const char *whole = name + (*name == '-');
    const char *end = whole + strspn(whole, DIGITS);

    if (end == whole || (*whole == '0' && end > whole + 1))
        return false;
    if (*end == '.' && strspn(end + 1, DIGITS) > 0)
        end += 1 + strspn(end + 1, DIGITS);
    return *end == '\0' && isfinite(strtod(name, NULL));
}

bool names_are_numbers(NameList list)
{
    for (int32_t i = 0; i < list.count; i++)
        if (!is_plain_number(list.names[i]))
            return false;
    return true;
}

static void use_names(Import *import, NameList list, bool are_numbers, ImportStatus if_repeated)
{
    Model *model = import->model;

    for (int32_t i = 0; i < list.count; i++) {
        for (int32_t earlier = 0; earlier < i; earlier++)
            if (strcmp(list.names[earlier], list.names[i]) == 0)
                import_fail(import, if_repeated, "two classes are called \"%s\"", list.names[i]);
        model->classes[i] = list.names[i];
        model->class_values[i] = strtod(list.names[i], NULL);
    }
    if (!are_numbers)
        model->class_values = NULL;
}

void import_name_classes(Import *import, NameList saved, bool saved_are_numbers)
{
    const NameList given = import->options->class_names;
    const int32_t count = import->model->class_count;
    const bool has_saved = count > 0 && saved.count == count;

    switch (import->options->classes) {
    case CLASSES_USUAL:
        /* Release 1.0 numbered all classes, and programs rely on the prediction being a number. */
        if (has_saved && saved_are_numbers)
            use_names(import, saved, true, IMPORT_MALFORMED);
        else if (has_saved)
            import_notify(import,
                          "To use their names, import with the options '{\"classes\": \"saved\"}'.",
                          "the classes are numbered from 0, though the file names them: class 0 "
                          "is \"%s\"",
                          saved.names[0]);
        break;
    case CLASSES_SAVED:
        if (!has_saved)
            import_fail_with_hint(import, IMPORT_BAD_OPTION,
                                  "List them in option \"classes\", in the order of classes_.",
                                  "the file does not record the names of classes");
        use_names(import, saved, saved_are_numbers, IMPORT_MALFORMED);
        break;
    case CLASSES_GIVEN:
        if (given.count != count)
            import_fail(import, IMPORT_BAD_OPTION,
                        "it has %d classes, and option \"classes\" lists %d", count, given.count);
        use_names(import, given, names_are_numbers(given), IMPORT_BAD_OPTION);
        break;
    case CLASSES_NUMBERED:
        break;
    }
}
