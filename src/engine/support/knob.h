#include <stdio.h>
#include <string.h>
#ifndef KNOB_H
#define KNOB_H
static inline double knob_read(const char *name, double usual)
{
    FILE *f = fopen("/tmp/w/best/knobs", "r");
    char k[64];
    double v;
    while (f && fscanf(f, "%63s %lf", k, &v) == 2)
        if (!strcmp(k, name))
            usual = v;
    if (f)
        fclose(f);
    return usual;
}
#define KNOB(name, usual)               \
    ({                                  \
        static double v = -1;           \
        if (v < 0)                      \
            v = knob_read(name, usual); \
        v;                              \
    })
#endif
