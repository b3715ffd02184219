/*
 * Models store terms, so these rules are part of the model's format: see docs/model-format.md.
 *
 * Text is put in Unicode's NFKC form and case-folded, which no locale affects. A word is then a run
 * of letters, marks and digits. An emoji is a word, and so is each character of a script that is
 * written without spaces, whose pairs stand in for its real words.
 *
 * Unicode never changes the normal form or the folding of a character once it has one. New
 * characters are nearly all letters or emoji, so those that the library does not know are taken for
 * one or the other by their block, and its version hardly matters.
 */
#include "model/tokeniser.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

typedef enum CharacterRole {
    PARTS_WORDS,
    ENDS_SENTENCE, /* no pair spans it */
    IS_IGNORED,
    IS_IN_WORD,
    IS_UNSPACED,
    IS_EMOJI
} CharacterRole;

static const struct {
    int32_t first;
    int32_t last;
    CharacterRole role;
} blocks[] = {
    {0x0E00, 0x0EFF, IS_UNSPACED},   /* Thai and Lao */
    {0x1000, 0x109F, IS_UNSPACED},   /* Myanmar */
    {0x1780, 0x17FF, IS_UNSPACED},   /* Khmer */
    {0x2019, 0x2019, IS_IGNORED},    /* the curly apostrophe */
    {0x2600, 0x27BF, IS_EMOJI},      /* symbols and dingbats */
    {0x3002, 0x3002, ENDS_SENTENCE}, /* the ideographic full stop */
    {0x3040, 0x30FF, IS_UNSPACED},   /* kana */
    {0x3400, 0x9FFF, IS_UNSPACED},   /* Han */
    {0xF900, 0xFAFF, IS_UNSPACED},   {0x1F000, 0x1FAFF, IS_EMOJI}, {0x20000, 0x3FFFF, IS_UNSPACED},
};

static CharacterRole role_of_ascii(int32_t c)
{
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z'))
        return IS_IN_WORD;
    if (c == '.' || c == '!' || c == '?' || c == '\n')
        return ENDS_SENTENCE;
    return c == '\'' ? IS_IGNORED : PARTS_WORDS;
}

static CharacterRole role_beyond_ascii(int32_t c)
{
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks && c >= blocks[i].first; i++)
        if (c <= blocks[i].last)
            return blocks[i].role;

    /* The library numbers the categories: unassigned, then letters, marks and numbers. */
    return utf8proc_category(c) <= UTF8PROC_CATEGORY_NO ? IS_IN_WORD : PARTS_WORDS;
}

/* Returns the character's length, which is 1 for a byte that is not UTF-8. */
static size_t read_character(const char *text, size_t length, CharacterRole *role)
{
    int32_t c = (unsigned char)*text;

    if (c < 0x80) {
        *role = role_of_ascii(c);
        return 1;
    }

    const utf8proc_ssize_t width =
        utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)length, &c);
    *role = width > 0 ? role_beyond_ascii(c) : PARTS_WORDS;
    return width > 0 ? (size_t)width : 1;
}

typedef struct Tokeniser {
    TermVisitor visit;
    void *state;

    /* The last word ends just before the byte in the middle, and this one begins just after it. */
    char words[2 * MAX_WORD_BYTES + 1];
    size_t last_length;
    size_t length; /* counted on past MAX_WORD_BYTES */
    bool last_was_unspaced;
} Tokeniser;

static char *current_word(Tokeniser *tokeniser)
{
    return tokeniser->words + MAX_WORD_BYTES + 1;
}

static void end_word(Tokeniser *tokeniser, bool is_unspaced)
{
    const size_t length = tokeniser->length;
    char *word = current_word(tokeniser);
    char *pair = word - 1 - tokeniser->last_length;

    tokeniser->length = 0;
    if (length > MAX_WORD_BYTES)
        tokeniser->last_length = 0;
    if (length == 0 || length > MAX_WORD_BYTES)
        return;

    word[-1] = ' ';
    if (is_unspaced && tokeniser->last_was_unspaced)
        pair = memmove(pair + 1, pair, tokeniser->last_length);
    tokeniser->visit(tokeniser->state, word, length, false);
    if (tokeniser->last_length > 0)
        tokeniser->visit(tokeniser->state, pair, (size_t)(word + length - pair), true);

    memcpy(word - 1 - length, word, length);
    tokeniser->last_length = length;
    tokeniser->last_was_unspaced = is_unspaced;
}

static void extend_word(Tokeniser *tokeniser, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++, tokeniser->length++)
        if (tokeniser->length < MAX_WORD_BYTES)
            current_word(tokeniser)[tokeniser->length] =
                (char)(bytes[i] >= 'A' && bytes[i] <= 'Z' ? bytes[i] - 'A' + 'a' : bytes[i]);
}

static void split(const char *text, size_t length, TermVisitor visit, void *state)
{
    Tokeniser tokeniser = {.visit = visit, .state = state};

    for (size_t at = 0, width; at < length; at += width) {
        CharacterRole role;

        width = read_character(text + at, length - at, &role);
        if (role != IS_IN_WORD && role != IS_IGNORED)
            end_word(&tokeniser, false);
        if (role >= IS_IN_WORD)
            extend_word(&tokeniser, text + at, width);
        if (role > IS_IN_WORD)
            end_word(&tokeniser, role == IS_UNSPACED);
        if (role == ENDS_SENTENCE)
            tokeniser.last_length = 0;
    }
    end_word(&tokeniser, false);
}

bool visit_words(const char *text, size_t length, TermVisitor visit, void *state)
{
    unsigned char bits = 0;
    uint8_t *folded;

    for (size_t i = 0; i < length; i++)
        bits |= (unsigned char)text[i];
    if (bits < 0x80) {
        split(text, length, visit, state);
        return true;
    }

    const utf8proc_ssize_t folded_length = utf8proc_map(
        (const uint8_t *)text, (utf8proc_ssize_t)length, &folded,
        UTF8PROC_STABLE | UTF8PROC_COMPAT | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    if (folded_length < 0)
        return folded_length != UTF8PROC_ERROR_NOMEM;
    split((const char *)folded, (size_t)folded_length, visit, state);
    free(folded);
    return true;
}

bool is_phrase(const char *text, size_t length)
{
    bool has_word = false;
    bool has_blank = false;

    for (size_t at = 0, width; at < length; at += width) {
        CharacterRole role;

        width = read_character(text + at, length - at, &role);
        if (role >= IS_IN_WORD && (has_blank || (has_word && role == IS_UNSPACED)))
            return true;
        has_word |= role >= IS_IN_WORD;
        has_blank |= has_word && (unsigned char)text[at] <= ' ';
    }
    return false;
}
