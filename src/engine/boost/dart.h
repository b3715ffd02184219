/* DART, which grows each round's trees without some of the earlier ones. */
#ifndef BONSAI_ENGINE_BOOST_DART_H
#define BONSAI_ENGINE_BOOST_DART_H

#include "engine/boost/fit.h"

static inline bool uses_dart(const Parameters *parameters)
{
    return parameters->dart_drop_rate > 0.0;
}

/* Queues the fit's next round, and returns the weight that its trees will have. */
double dart_round(TreeGrower *grower, Fit *fit);

#endif
