#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"

#include "evaluate/report/html.h"

#define DASH "&ndash;"
#define REPLACEMENT_CHARACTER 0xFFFD

char *html_text(const char *utf8)
{
    const unsigned char *at = (const unsigned char *)utf8;
    const unsigned char *end = at + strlen(utf8);
    StringInfoData markup;

    initStringInfo(&markup);
    while (at < end) {
        const int length = pg_utf_mblen(at);
        const bool is_legal = length <= end - at && pg_utf8_islegal(at, length);
        const pg_wchar code = is_legal ? utf8_to_unicode(at) : REPLACEMENT_CHARACTER;

        if (code < ' ' || (code >= 0x7F && code < 0xA0))
            appendStringInfo(&markup, "&#%d;", REPLACEMENT_CHARACTER);
        else if (code > 0x7F || strchr("<>&\"'", (int)code) != NULL)
            appendStringInfo(&markup, "&#%u;", code);
        else
            appendStringInfoChar(&markup, (char)code);
        at += is_legal ? length : 1;
    }
    return markup.data;
}

char *html_count(double count)
{
    if (!isfinite(count))
        return DASH;

    const char *digits = psprintf("%.0f", fabs(count));
    StringInfoData markup;

    initStringInfo(&markup);
    appendStringInfoString(&markup, count <= -0.5 ? "-" : "");
    for (size_t left = strlen(digits); left > 0; left--)
        appendStringInfo(&markup, "%c%s", *digits++, left > 1 && left % 3 == 1 ? "," : "");
    return markup.data;
}

char *html_number(double number)
{
    if (!isfinite(number) || (fabs(number) >= 1000 && fabs(number) < 1e10))
        return html_count(number);
    return psprintf("%.4g", number);
}

char *html_percent(double share)
{
    if (!isfinite(share))
        return DASH;
    return share > 0 && share < 0.0005 ? "&lt;0.1%" : psprintf("%.1f%%", 100 * share);
}

void html_heading(StringInfo page, const char *title_markup, const char *note_markup)
{
    appendStringInfo(page, "<h2>%s</h2>\n", title_markup);
    if (note_markup != NULL)
        appendStringInfo(page, "<p class=\"note\">%s</p>\n", note_markup);
}

void html_tile(StringInfo page, const char *name_markup, const char *value_markup,
               const char *note_markup)
{
    appendStringInfo(page, "<div><dt>%s</dt><dd>%s</dd>", name_markup, value_markup);
    if (note_markup != NULL)
        appendStringInfo(page, "<dd class=\"note\">%s</dd>", note_markup);
    appendStringInfoString(page, "</div>\n");
}

void html_open_card(StringInfo page, const char *classes, const char *title_markup)
{
    appendStringInfo(page, "<figure class=\"card %s\"><h3>%s</h3>\n", classes, title_markup);
}

void html_close_card(StringInfo page, const char *caption_markup)
{
    if (caption_markup != NULL)
        appendStringInfo(page, "<figcaption>%s</figcaption>", caption_markup);
    appendStringInfoString(page, "</figure>\n");
}

void html_legend(StringInfo page, const char **markups, int count)
{
    appendStringInfoString(page, "<ul class=\"legend\">");
    for (int i = 0; i < count; i++)
        appendStringInfo(page, "<li><i class=\"c%d\"></i>%s</li>", i, markups[i]);
    appendStringInfoString(page, "</ul>\n");
}

void html_name_cell(StringInfo page, const char *markup)
{
    appendStringInfo(page, "<td class=\"name\" title=\"%s\">%s</td>", markup,
                     markup[0] != '\0' ? markup : "<em>empty</em>");
}

void html_bar_cell(StringInfo page, double from, double to, const char *colour_class)
{
    appendStringInfoString(page, "<td class=\"bar\"><svg width=\"100%\" height=\"12\">");
    if (isfinite(from) && isfinite(to))
        appendStringInfo(
            page, "<rect class=\"%s\" x=\"%.1f%%\" width=\"%.1f%%\" height=\"12\" rx=\"2\"/>",
            colour_class, 100 * Min(from, to), Max(100 * fabs(to - from), 0.5));
    appendStringInfoString(page, "</svg></td>");
}
