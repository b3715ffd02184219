/* What the engine knows of the server's GPUs. */
#ifndef BONSAI_ENGINE_PROTOCOL_DEVICE_INFO_H
#define BONSAI_ENGINE_PROTOCOL_DEVICE_INFO_H

#include <stdint.h>

#define MAX_DEVICES 64

typedef enum DeviceState {
    DEVICE_UNTRIED, /* the rest is known only to a process that has a context on the card */
    DEVICE_USABLE,
    DEVICE_NO_MEMORY, /* too full even for a context */
    DEVICE_UNUSABLE
} DeviceState;

typedef struct DeviceInfo {
    int32_t id;
    char name[256];
    char pci_address[24];
    int64_t memory_total;
    uint64_t peers; /* a bit for each other device whose memory this one can reach */

    int32_t state;       /* DeviceState */
    int64_t memory_free; /* 0 unless usable */
    char problem[256];   /* why it is not usable: a clause */
} DeviceInfo;

typedef struct DeviceList {
    int32_t has_driver;
    char problem[256]; /* why there are no devices: a clause */
    int32_t count;
    DeviceInfo devices[MAX_DEVICES]; /* by id */
} DeviceList;

#endif
