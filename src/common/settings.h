/* The bonsai.* settings. */
#ifndef BONSAI_COMMON_SETTINGS_H
#define BONSAI_COMMON_SETTINGS_H

typedef enum DeviceChoice {
    DEVICE_AUTO,
    DEVICE_CPU,
    DEVICE_CUDA
} DeviceChoice;

/* A limit of 0 is no limit. */
typedef struct Settings {
    int default_device; /* DeviceChoice */
    int max_host_megabytes;
    int max_gpu_megabytes;
    int max_threads;
    int max_jobs;
    int stall_timeout_ms;
    uint64 allowed_gpus;
} Settings;

/* bonsai.batch_scoring */
extern bool batch_scoring;

void settings_define(void);

/* Raises an error if the connection's options have overwritten an administrator's limit. */
const Settings *settings_for_training(void);

/* Changes a setting of PostgreSQL's until the caller's NewGUCNestLevel ends. */
void set_locally(const char *name, int value);

#endif
