/* Takes the CUDA back end's place in a build without nvcc. */
#include "engine/device/backend.h"

const Backend *cuda_backend(void)
{
    return NULL;
}

int32_t cuda_list_devices(DeviceInfo devices[MAX_DEVICES], bool with_free_memory)
{
    return 0;
}
