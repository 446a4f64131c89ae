// Records launches from inside the application, through the CUDA driver.
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <jansson.h>

#include "base/bytes.h"

// The ways to launch a kernel, as one.
typedef struct {
    const char *kernel;
    CUfunction function; // or a CUkernel
    unsigned grid[3], block[3], shared_bytes;
    bool cooperative, clustered;
    CUstream stream;
    void **parameters, **extra;
} LaunchCall;

// False when this process was not started by `sassfix capture`.
bool recorder_start(void);
void recorder_see_launch(const LaunchCall *call);
// Notes that the program gives the kernel dynamic shared memory. "" stands for a kernel with no known name.
void recorder_see_dynamic_shared(const char *kernel);

// The driver calls, launches apart, that can give a kernel dynamic shared memory.
CUptiResult dynamic_shared_subscribe(CUpti_SubscriberHandle subscriber);
// False for any other call.
bool dynamic_shared_see_call(CUpti_CallbackId id, const void *parameters);

// Notes which variables the module's kernels can see.
void modules_add(Bytes cubin);
// A new reference to an array of names, or NULL.
json_t *modules_variables_of(const char *kernel);
