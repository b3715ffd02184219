/* The tokeniser, numbers in text, and the writer of leaves. */
#include "document_rules.h"
#include "random_model.h"
#include "tap.h"

static Terms terms;

static const struct {
    const char *description;
    const char *text;
    const char *terms;
} examples[] = {
    {"words and their pairs", "Not a  Refund", "not|a|not a|refund|a refund|"},
    {"no pair spans sentences", "Late. Again!\nwhy", "late|again|why|"},
    {"apostrophes are dropped", "don't don\u2019t", "dont|dont|dont dont|"},
    {"other punctuation parts words", "e-mail/2fa", "e|mail|e mail|2fa|mail 2fa|"},
    {"case is folded", "STRASSE Straße ΣΟΦΟΣ",
     "strasse|strasse|strasse strasse|σοφοσ|strasse σοφοσ|"},
    {"accents are composed", "cafe\u0301.CAFÉ", "café|café|"},
    {"wide letters and ligatures are plain", "\uFF21\uFF22.\uFB01n", "ab|fin|"},
    {"Chinese gets pairs of characters", "退款。好的", "退|款|退款|好|的|好的|"},
    {"beside Latin letters too", "app坏了", "app|坏|app 坏|了|坏了|"},
    {"an emoji is a word", "ok\U0001F44D", "ok|\U0001F44D|ok \U0001F44D|"},
    {"a long run is no word, and parts its neighbours",
     "a 0123456789012345678901234567890123456789012345678901234567890123456789 b", "a|b|"},
    {"text that is not UTF-8 has no terms", "ab \xff cd", ""},
};

static void check_numbers(void)
{
    static const struct {
        const char *text;
        NumberSpelling spelling;
        double number;
    } cases[] = {{" -1,234.5 ", SPELLS_NUMBER, -1234.5},
                 {"$12", SPELLS_NUMBER, 12},
                 {"-€.5", SPELLS_NUMBER, -0.5},
                 {"7%", SPELLS_NUMBER, 7},
                 {"1e-3", SPELLS_NUMBER, 0.001},
                 {"0", SPELLS_NUMBER, 0},
                 {"007", SPELLS_CODE, 7},
                 {"4111111111111111", SPELLS_CODE, 4111111111111111},
                 {"12,5", SPELLS_NO_NUMBER, -1},
                 {"0,125", SPELLS_NO_NUMBER, -1},
                 {"1.234,5", SPELLS_NO_NUMBER, -1},
                 {"0x10", SPELLS_NO_NUMBER, -1},
                 {"NaN", SPELLS_NO_NUMBER, -1},
                 {"1e", SPELLS_NO_NUMBER, -1},
                 {"-", SPELLS_NO_NUMBER, -1},
                 {"", SPELLS_NO_NUMBER, -1}};
    bool are_read = true;

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double number = -1;

        are_read &=
            text_number(cases[i].text, strlen(cases[i].text), &number) == cases[i].spelling &&
            number == cases[i].number;
    }
    check(are_read, "numbers are read as exports spell them, and nothing else is one");
}

static size_t random_text(char *text, int pieces)
{
    static const char *const alphabet[] = {"a", "B",  "z",      "7", " ",          ".",      "'",
                                           "-", "é",  "\u0301", "ß", "\U0001F44D", "\u00AD", "退",
                                           "İ", "\n", "\uFB01", "ไ", "\uFDFA"};
    char *end = text;

    *end = '\0';
    while (pieces-- > 0)
        end = stpcpy(end, alphabet[random_below(sizeof alphabet / sizeof *alphabet)]);
    return (size_t)(end - text);
}

/* ASCII alone takes another way through the tokeniser than it does beside other characters. */
static bool sentences_are_independent(void)
{
    static Terms first;
    char text[1024];
    const size_t length = random_text(text, random_below(12));

    list_terms(&first, text, length);
    text[length] = text[length + 1] = '.';

    const size_t more = random_text(text + length + 2, random_below(12));
    const size_t known = first.length;
    memcpy(first.list + known, list_terms(&terms, text + length + 1, more + 1), 1024);
    return strcmp(first.list, list_terms(&terms, text, length + 2 + more)) == 0;
}

static bool random_walk_holds(void)
{
    uint8_t instructions[600];

    /* Short keys of few letters recur, and now and then one is long. */
    for (size_t i = 0; i < sizeof instructions; i++)
        instructions[i] =
            random_below(20) ? random_below(4 + (i > 300)) : ".\"a\x60"[random_below(4)];
    return walk_holds(instructions, random_below(sizeof instructions));
}

static uint64_t key_of_pair(const char *first, double a, const char *second, double b)
{
    LeafWriter writer = {.resize = realloc};

    leaves_begin(&writer);

    const LeafPlace root = writer.place;
    for (int i = 0; i < 2; i++, writer.place = root) {
        if (first != NULL)
            leaves_enter_key(&writer, i == 0 ? first : second, 1);
        else
            leaves_enter_element(&writer, i);
        leaves_add_number(&writer, i == 0 ? a : b);
    }
    free(writer.bytes);
    return leaves_key(&writer);
}

static bool large_documents_are_cut(void)
{
    static char text[2 * MAX_LEAF_TEXT];
    LeafWriter writer = {.resize = realloc};
    DocumentLeaf leaf;

    for (char *end = stpcpy(text, "a"); end < text + sizeof text - 3;)
        end = stpcpy(end, "é");
    leaves_begin(&writer);
    for (int i = 0; i < 100; i++)
        leaves_add_text(&writer, text, strlen(text));

    Document document = leaves_end(&writer);
    bool are_cut = document.length <= MAX_DOCUMENT_BYTES + 64 && next_leaf(&document, &leaf) &&
                   leaf.head.length == MAX_LEAF_TEXT - 1 &&
                   leaf.head.key == category_key(text, strlen(text));
    while (are_cut && next_leaf(&document, &leaf))
        are_cut = (leaf.head.kind == LEAF_CUT) == (document.length == 0);
    free(writer.bytes);
    return are_cut;
}

int main(void)
{
    bool terms_hold = true;
    bool sentences_hold = true;
    bool walks_hold = true;

    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++)
        check(strcmp(list_terms(&terms, examples[i].text, strlen(examples[i].text)),
                     examples[i].terms) == 0,
              examples[i].description);
    check_numbers();
    for (int i = 0; i < 5000; i++) {
        char text[1024];

        terms_hold &= tokeniser_holds(text, random_text(text, random_below(200)));
        sentences_hold &= sentences_are_independent();
        walks_hold &= random_walk_holds();
    }
    check(terms_hold, "terms are short lowercase UTF-8, whatever the case and the blanks around");
    check(sentences_hold, "two sentences have the terms that each has alone");
    check(walks_hold, "leaves are read as they were written, with their paths");
    check(key_of_pair("a", 1, "b", 2) == key_of_pair("b", 2, "a", 1) &&
              key_of_pair("a", 1, "b", 2) != key_of_pair("a", 2, "b", 1) &&
              key_of_pair(NULL, 1, NULL, 2) != key_of_pair(NULL, 2, NULL, 1),
          "a document's key depends on the order of its elements, but not of its keys");
    check(large_documents_are_cut(), "long texts and large documents are cut, between characters");
    return done_testing();
}
