/* Hashes of rows, sampled by their own value, so that equal rows are in a sample together. */
#ifndef BONSAI_REGISTRY_FINGERPRINTS_H
#define BONSAI_REGISTRY_FINGERPRINTS_H

typedef struct Fingerprints {
    double share; /* a row is sampled if its hash, from 0 to 1, is below this */
    uint64 *hashes;
    int count;
    int capacity;
} Fingerprints;

/* How many different rows occur how often. All but `share` are scaled up to the whole source. */
typedef struct Copies {
    double share;
    double distinct;
    double once;
    double twice;
    double odd; /* times */
} Copies;

/* A sample of about `wanted` out of `rows`. */
Fingerprints fingerprints_begin(double rows, double wanted);
void fingerprints_add(Fingerprints *sample, double hash);

/* Ends the adding: sorts the sample and drops its repeats, which it counts. */
Copies fingerprints_finish(Fingerprints *sample);

/* For a finished sample, and a hash below its share. -1 if it is not there. */
int fingerprints_find(const Fingerprints *sample, double hash);

/* A finished sample as base64, and back. */
char *fingerprints_to_text(const Fingerprints *sample);
Fingerprints fingerprints_from_text(const char *encoded, double share);

#endif
