/* A stand-in for NVML with two cards. Like an old driver's, it lacks a call, and refuses another for one card. */
#include <stdint.h>
#include <stdio.h>

enum { OK = 0, NOT_SUPPORTED = 3 };
struct memory { unsigned long long total, free, used; };

int nvmlInitWithFlags(unsigned flags) { return OK; }
int nvmlShutdown(void) { return OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned card, void **handle) { *handle = (void *)(uintptr_t)(card + 1); return OK; }
int nvmlDeviceGetName(void *handle, char *name, unsigned room) { snprintf(name, room, "Stand-in M10"); return OK; }
int nvmlSystemGetDriverVersion(char *version, unsigned room) { snprintf(version, room, "550.0"); return OK; }

int nvmlDeviceGetUtilizationRates(void *handle, unsigned rates[2]) { rates[0] = rates[1] = 0; return OK; }

int nvmlDeviceGetMemoryInfo(void *handle, struct memory *memory) {
    if (handle != (void *)1) return NOT_SUPPORTED;
    *memory = (struct memory){8ULL << 30, 7ULL << 30, 1ULL << 30};
    return OK;
}
