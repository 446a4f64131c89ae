// The part of the CUDA driver API that sassfix uses, loaded at run time so that building needs no toolkit.
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef uint64_t DeviceAddress;

enum {
    DEVICE_ATTRIBUTE_MAJOR = 75,
    DEVICE_ATTRIBUTE_MINOR = 76,
    FUNCTION_ATTRIBUTE_STATIC_SHARED = 1,
    FUNCTION_ATTRIBUTE_MAX_DYNAMIC_SHARED = 8,
};

#define LAUNCH_PARAMETERS                                                                                    \
    void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,   \
        unsigned block_z, unsigned shared_bytes, void *stream, void **arguments

// All return 0 or an error code. Contexts, modules, functions and events are opaque pointers.
#define EACH_DRIVER_CALL(X)                                                                                  \
    X(cuInit, unsigned flags)                                                                                \
    X(cuGetErrorString, int code, const char **text)                                                         \
    X(cuDeviceGet, int *device, int ordinal)                                                                 \
    X(cuDeviceGetName, char *name, int size, int device)                                                     \
    X(cuDeviceGetAttribute, int *value, int attribute, int device)                                           \
    X(cuCtxCreate_v2, void **context, unsigned flags, int device)                                            \
    X(cuCtxDestroy_v2, void *context)                                                                        \
    X(cuCtxSetCurrent, void *context)                                                                        \
    X(cuCtxSynchronize, void)                                                                                \
    X(cuModuleLoadData, void **module, const void *image)                                                    \
    X(cuModuleUnload, void *module)                                                                          \
    X(cuModuleGetFunction, void **function, void *module, const char *name)                                  \
    X(cuModuleGetGlobal_v2, DeviceAddress *address, size_t *size, void *module, const char *name)            \
    X(cuFuncGetAttribute, int *value, int attribute, void *function)                                         \
    X(cuFuncSetAttribute, void *function, int attribute, int value)                                          \
    X(cuMemAlloc_v2, DeviceAddress *address, size_t size)                                                    \
    X(cuMemFree_v2, DeviceAddress address)                                                                   \
    X(cuMemcpyHtoD_v2, DeviceAddress to, const void *from, size_t size)                                      \
    X(cuMemcpyDtoH_v2, void *to, DeviceAddress from, size_t size)                                            \
    X(cuMemcpyDtoD_v2, DeviceAddress to, DeviceAddress from, size_t size)                                    \
    X(cuLaunchKernel, LAUNCH_PARAMETERS, void **extra)                                                       \
    X(cuLaunchCooperativeKernel, LAUNCH_PARAMETERS)                                                          \
    X(cuEventCreate, void **event, unsigned flags)                                                           \
    X(cuEventDestroy_v2, void *event)                                                                        \
    X(cuEventRecord, void *event, void *stream)                                                              \
    X(cuEventElapsedTime, float *milliseconds, void *start, void *end)

typedef struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator.
#define DRIVER_MEMBER(name, ...) int (*name)(__VA_ARGS__);
    EACH_DRIVER_CALL(DRIVER_MEMBER)
} Driver;

bool driver_load(Driver *driver, Error *error);

// Turns a call's result into an error that names the call.
bool driver_check(const Driver *driver, int code, const char *call, Error *error);
#define DRIVER_CALL(driver, error, call, ...) driver_check(driver, (driver)->call(__VA_ARGS__), #call, error)
