/* Takes the CUDA back end's place in a build without nvcc. */
#include "engine/device/backend.h"

const Backend *cuda_backend(void)
{
    return NULL;
}

void cuda_list_devices(DeviceList *list, uint64_t tried)
{
    *list = (DeviceList){.problem = "bonsai was built without CUDA"};
}

void cuda_close_contexts(uint64_t cards)
{
}
