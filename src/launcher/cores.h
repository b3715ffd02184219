#ifndef BONSAI_LAUNCHER_CORES_H
#define BONSAI_LAUNCHER_CORES_H

/* The cores that this process may run on, within any CPU quota of its control group. */
int usable_cores(void);

#endif
