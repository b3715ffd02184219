/* The arguments of bonsai_retrain, which bonsai_schedule also takes. */
#ifndef BONSAI_REGISTRY_REQUEST_H
#define BONSAI_REGISTRY_REQUEST_H

#include "fmgr.h"

#include "common/json_value.h"
#include "options/options.h"

#define DEFAULT_TOLERANCE 0.25

typedef struct Request {
    const char *schema; /* the extension's, quoted */
    const char *name;
    Oid relation; /* InvalidOid if the argument is NULL */
    const char *label_name;
    Jsonb *json;

    double tolerance;
    int keep_versions;
    bool scheduled;
    List *members; /* the JsonMembers that are left for training */

    /* Set by request_open_source. */
    Source *source;
    int label;
} Request;

/* The source is argument `first`; the label and the options, as jsonb or text, follow it. */
Request *request_read(FunctionCallInfo fcinfo, int first);

void request_open_source(Request *request);

/* The source's name with its schema, quoted; NULL if there is no such relation. */
const char *request_source_name(const Request *request);

/* These know an option under any of its names. The value is JSON in the server's encoding. */
void request_remove_option(Request *request, const char *option);
void request_default_option(Request *request, const char *option, const char *json);

/* Reads one of the options for training, or with NULL all of them. */
Options *request_options(const Request *request, const char *option);

#endif
