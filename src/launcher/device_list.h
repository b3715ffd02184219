/* The GPUs as users see them: in messages, and in bonsai_devices(). */
#ifndef BONSAI_LAUNCHER_DEVICE_LIST_H
#define BONSAI_LAUNCHER_DEVICE_LIST_H

#include "engine/protocol/device_info.h"

bool device_is_allowed(const DeviceInfo *device);

/* Whether it was tried, and failed. */
bool device_has_problem(const DeviceInfo *device);

/* Each device with what is known against it, or why there are none: a sentence for errdetail. */
char *describe_devices(const DeviceList *list);

#endif
