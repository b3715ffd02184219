#ifndef BONSAI_ENGINE_PROTOCOL_DEVICE_INFO_H
#define BONSAI_ENGINE_PROTOCOL_DEVICE_INFO_H

#include <stdint.h>

#define MAX_DEVICES 64

typedef struct DeviceInfo {
    int32_t id;
    char name[256];
    int64_t memory_total;
    int64_t memory_free; /* -1 unless asked for */
    uint64_t peers;      /* a bit for each other device whose memory this one can reach */
} DeviceInfo;

#endif
