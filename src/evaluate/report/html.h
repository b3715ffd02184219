/*
 * The pieces of the page. A parameter called `markup` is written as it is, so a name or a value
 * must first go through html_text. The page is all ASCII, and so reads the same in any encoding.
 */
#ifndef BONSAI_EVALUATE_REPORT_HTML_H
#define BONSAI_EVALUATE_REPORT_HTML_H

#include "lib/stringinfo.h"

/* The style has this many colours, as the classes c0, c1 and so on. */
#define COLOUR_COUNT 6

extern const char report_style[];

/* These return palloc'd markup. What is not finite becomes a dash. */
char *html_text(const char *utf8);
char *html_number(double number); /* four significant digits */
char *html_count(double count);   /* whole, with separators */
char *html_percent(double share);

/* The note may be NULL. */
void html_heading(StringInfo page, const char *title_markup, const char *note_markup);
void html_tile(StringInfo page, const char *name_markup, const char *value_markup,
               const char *note_markup);

/* `classes` are added to the card's own. The caption may be NULL. */
void html_open_card(StringInfo page, const char *classes, const char *title_markup);
void html_close_card(StringInfo page, const char *caption_markup);

void html_legend(StringInfo page, const char **markups, int count);

/* A table cell that is cut short if it must be, with the whole text as its tooltip. */
void html_name_cell(StringInfo page, const char *markup);

/* A table cell with a bar between two shares of its width. */
void html_bar_cell(StringInfo page, double from, double to, const char *colour_class);

#endif
