#include "engine/diagnose/findings.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/data/arena.h"
#include "engine/support/memory.h"
#include "engine/support/text.h"

void findings_add(Findings *findings, Urgency urgency, const char *kind, const char *column,
                  const char *message, const char *remedy)
{
    RESERVE(findings->items, findings->count + 1);
    RESERVE(findings->asks_to_act, findings->count + 1);
    findings->items[findings->count] = (Finding){kind, column, message, remedy};
    findings->asks_to_act[findings->count++] = urgency == ASKS_TO_ACT;
}

const char *findings_text(const Findings *findings, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *text = KEEP(findings->model, char, length + 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

const char *findings_json(const Findings *findings, const char *name)
{
    Text json = {0};

    text_append_json(&json, name);

    const char *text = findings_text(findings, "%s", json.chars);
    memory_release(json.chars);
    return text;
}

void findings_release(Findings *findings)
{
    memory_release(findings->items);
    memory_release(findings->asks_to_act);
}
