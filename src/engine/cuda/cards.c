/*
 * Lists the cards, and finds out whether training could use them.
 *
 * Names, sizes and links are known to anyone. Whether a card will have us, whether this build has
 * code for it, and how much of it is free, are known only through a context. Opening one is slow,
 * takes hundreds of megabytes of the card, and shuts other processes out of a card in exclusive
 * mode. So the caller says which cards to try, and no call here needs a context on any other.
 */
#include "engine/cuda/cards.h"

#include <stdio.h>

#include "engine/device/backend.h"
#include "engine/support/memory.h"
#include "kernels.h"

/* CUDA writes 12.4 as 12040. */
#define VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

/* A bit for each card on which cuda_list_devices has left a context. */
static uint64_t contexts;

cudaError_t card_free_memory(int id, int64_t *bytes)
{
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    int unified = 0;

    cudaError_t status = cudaSetDevice(id);
    if (status == cudaSuccess)
        status = cudaMemGetInfo(&free_bytes, &total_bytes);
    if (status == cudaSuccess)
        status = cudaDeviceGetAttribute(&unified, cudaDevAttrIntegrated, id);

    /* Of the host's memory, CUDA counts the page cache as used, though the kernel gives it back. */
    *bytes = unified ? LESSER(memory_room(""), (int64_t)total_bytes) : (int64_t)free_bytes;
    return status;
}

static void set_problem(DeviceInfo *device, cudaError_t status)
{
    device->state = status == cudaErrorMemoryAllocation ? DEVICE_NO_MEMORY : DEVICE_UNUSABLE;
    device->memory_free = 0;
    snprintf(device->problem, sizeof device->problem, "%s",
             status == cudaErrorMemoryAllocation ? "its memory is full"
             : status == cudaErrorDevicesUnavailable
                 ? "another process has it in exclusive use, or its compute mode is prohibited"
                 : cudaGetErrorString(status));
}

static void try_card(DeviceInfo *device, const struct cudaDeviceProp *properties)
{
    cudaError_t status = card_free_memory(device->id, &device->memory_free);
    if (status == cudaSuccess) {
        contexts |= UINT64_C(1) << device->id;
        status = gpu_load_code();
    }

    device->state = DEVICE_USABLE;
    if (status != cudaSuccess)
        set_problem(device, status);
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction)
        snprintf(device->problem, sizeof device->problem,
                 "this build of bonsai has no code for its compute capability, %d.%d",
                 properties->major, properties->minor);
}

static void describe_card(DeviceInfo *device, int count, bool tried)
{
    struct cudaDeviceProp properties;

    const cudaError_t status = cudaGetDeviceProperties(&properties, device->id);
    if (status != cudaSuccess) {
        set_problem(device, status);
        return;
    }
    snprintf(device->name, sizeof device->name, "%s", properties.name);
    snprintf(device->pci_address, sizeof device->pci_address, "%08X:%02hhX:%02hhX.0",
             properties.pciDomainID, (unsigned char)properties.pciBusID,
             (unsigned char)properties.pciDeviceID);
    device->memory_total = (int64_t)properties.totalGlobalMem;
    for (int other = 0; other < count; other++) {
        int possible = 0;
        if (other != device->id &&
            cudaDeviceCanAccessPeer(&possible, device->id, other) == cudaSuccess)
            device->peers |= (uint64_t)(possible != 0) << other;
    }
    if (tried)
        try_card(device, &properties);
}

/* cudaDeviceReset ends this process's context, and does nothing to the card's other users. */
void cuda_close_contexts(uint64_t cards)
{
    for (int id = 0; id < MAX_DEVICES; id++)
        if ((cards >> id & 1) && cudaSetDevice(id) == cudaSuccess)
            (void)cudaDeviceReset();
    contexts &= ~cards;
}

static void describe_failure(DeviceList *list, cudaError_t status, int driver)
{
    char version[32] = "of unknown version";

    if (driver > 0)
        snprintf(version, sizeof version, "for CUDA %d.%d", VERSION_PARTS(driver));
    snprintf(list->problem, sizeof list->problem,
             "CUDA could not start: %s (the driver is %s, and bonsai was built with CUDA %d.%d)",
             cudaGetErrorString(status), version, VERSION_PARTS(CUDART_VERSION));
}

void cuda_list_devices(DeviceList *list, uint64_t tried)
{
    int count = 0;
    int driver = 0;

    const cudaError_t status = cudaGetDeviceCount(&count);
    (void)cudaDriverGetVersion(&driver);

    /* To CUDA, a driver that is not there is one that is too old, of version 0. */
    *list = (DeviceList){.has_driver = status != cudaErrorInsufficientDriver || driver > 0};
    if (!list->has_driver) {
        snprintf(list->problem, sizeof list->problem, "NVIDIA's driver is not installed");
        return;
    }
    if (status != cudaSuccess) {
        describe_failure(list, status, driver);
        return;
    }

    cuda_close_contexts(contexts & ~tried);
    list->count = LESSER(count, MAX_DEVICES);
    for (int id = 0; id < list->count; id++) {
        list->devices[id].id = id;
        describe_card(&list->devices[id], list->count, (tried >> id & 1) != 0);
    }
}
