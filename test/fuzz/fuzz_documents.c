/* A libFuzzer target that takes its input as a text, and as the steps of a walk over a document. */
#include "../model/document_rules.h"
#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    double number = NAN;

    require(tokeniser_holds(text, size), "terms are sound");
    require((text_number(text, size, &number) == SPELLS_NO_NUMBER) == (bool)isnan(number),
            "a text that spells a number has one");
    require(!is_phrase(text, size) || size > 2, "a phrase has two words");
    require(walk_holds(data, size), "leaves are read as they were written");
    return 0;
}
