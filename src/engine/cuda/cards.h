/* What CUDA says of the cards, apart from any job. */
#ifndef BONSAI_ENGINE_CUDA_CARDS_H
#define BONSAI_ENGINE_CUDA_CARDS_H

#include <cuda_runtime_api.h>
#include <stdint.h>

/* Makes the card the current one, with a context on it. */
cudaError_t card_free_memory(int id, int64_t *bytes);

#endif
