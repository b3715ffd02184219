#include "postgres.h"

#include <math.h>

#include "lib/qunique.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "registry/fingerprints.h"

/* Hashes are compared and stored by this many bits, so a false match is rare in any sample. */
#define KEPT_BYTES 5

static uint64 kept_bits(const Fingerprints *sample, double hash)
{
    return (uint64)ldexp(hash / sample->share, 8 * KEPT_BYTES);
}

static int compare_hashes(const void *left, const void *right)
{
    const uint64 a = *(const uint64 *)left;
    const uint64 b = *(const uint64 *)right;

    return (a > b) - (a < b);
}

Fingerprints fingerprints_begin(double rows, double wanted)
{
    const int capacity = (int)(2 * fmin(rows, wanted)) + 64;

    return (Fingerprints){fmin(1, wanted / rows), palloc(capacity * sizeof(uint64)), 0, capacity};
}

/* Only rows with very many copies can fill it, and those are in it by then. */
void fingerprints_add(Fingerprints *sample, double hash)
{
    if (hash < sample->share && sample->count < sample->capacity)
        sample->hashes[sample->count++] = kept_bits(sample, hash);
}

Copies fingerprints_finish(Fingerprints *sample)
{
    const double weight = 1 / sample->share;
    Copies copies = {.share = sample->share};

    qsort(sample->hashes, sample->count, sizeof(uint64), compare_hashes);
    for (int first = 0, end = 0; first < sample->count; first = end) {
        while (end < sample->count && sample->hashes[end] == sample->hashes[first])
            end++;
        copies.distinct += weight;
        copies.once += weight * (end - first == 1);
        copies.twice += weight * (end - first == 2);
        copies.odd += weight * ((end - first) % 2);
    }
    sample->count = (int)qunique(sample->hashes, sample->count, sizeof(uint64), compare_hashes);
    return copies;
}

int fingerprints_find(const Fingerprints *sample, double hash)
{
    const uint64 bits = kept_bits(sample, hash);
    const uint64 *found =
        bsearch(&bits, sample->hashes, sample->count, sizeof bits, compare_hashes);

    return found != NULL ? (int)(found - sample->hashes) : -1;
}

char *fingerprints_to_text(const Fingerprints *sample)
{
    StringInfoData bytes;

    pq_begintypsend(&bytes);
    for (int i = 0; i < sample->count; i++)
        for (int byte = 0; byte < KEPT_BYTES; byte++)
            pq_sendbyte(&bytes, (uint8)(sample->hashes[i] >> 8 * byte));
    return TextDatumGetCString(DirectFunctionCall2(
        binary_encode, PointerGetDatum(pq_endtypsend(&bytes)), CStringGetTextDatum("base64")));
}

Fingerprints fingerprints_from_text(const char *encoded, double share)
{
    const bytea *bytes = DatumGetByteaP(DirectFunctionCall2(
        binary_decode, CStringGetTextDatum(encoded), CStringGetTextDatum("base64")));
    const uint8 *next = (const uint8 *)VARDATA(bytes);
    const int count = (int)((VARSIZE(bytes) - VARHDRSZ) / KEPT_BYTES);
    const Fingerprints sample = {share, palloc0(count * sizeof(uint64)), count, count};

    for (int i = 0; i < count; i++)
        for (int byte = 0; byte < KEPT_BYTES; byte++)
            sample.hashes[i] |= (uint64)*next++ << 8 * byte;
    return sample;
}
