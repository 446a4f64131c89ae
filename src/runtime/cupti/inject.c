// The CUDA driver loads this library when CUDA_INJECTION64_PATH names it, whichever runtime the application
// uses, and CUPTI then reports each module and launch.
#include <cupti.h>
#include <stdio.h>

#include "runtime/cupti/recorder.h"

static const CUpti_CallbackId launch_calls[] = {
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
};

// These members have the same names in every call's parameters.
#define CONFIGURATION(from)                                                                                  \
    .grid = {(from)->gridDimX, (from)->gridDimY, (from)->gridDimZ},                                          \
    .block = {(from)->blockDimX, (from)->blockDimY, (from)->blockDimZ},                                      \
    .shared_bytes = (from)->sharedMemBytes, .stream = (from)->hStream

static LaunchCall extended_launch(const cuLaunchKernelEx_params *given) {
    LaunchCall call = {CONFIGURATION(given->config), .function = given->f, .parameters = given->kernelParams,
                       .extra = given->extra};
    for (unsigned index = 0; index < given->config->numAttrs; index++) {
        const CUlaunchAttribute *attribute = &given->config->attrs[index];
        const CUlaunchAttributeValue *value = &attribute->value;
        call.cooperative |= attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && value->cooperative;
        call.clustered |= attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
                          value->clusterDim.x * value->clusterDim.y * value->clusterDim.z > 1;
    }
    return call;
}

// A per-thread variant has the same parameters as its plain call.
static LaunchCall launch_of(const CUpti_CallbackData *data) {
    if (strstr(data->functionName, "KernelEx"))
        return extended_launch(data->functionParams);
    if (strstr(data->functionName, "Cooperative")) {
        const cuLaunchCooperativeKernel_params *given = data->functionParams;
        return (LaunchCall){CONFIGURATION(given), .function = given->f, .parameters = given->kernelParams,
                            .cooperative = true};
    }
    const cuLaunchKernel_params *given = data->functionParams;
    return (LaunchCall){CONFIGURATION(given), .function = given->f, .parameters = given->kernelParams,
                        .extra = given->extra};
}

static void CUPTIAPI on_event(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const void *details) {
    (void)context;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        const CUpti_ModuleResourceData *module = ((const CUpti_ResourceData *)details)->resourceDescriptor;
        modules_add((Bytes){(const uint8_t *)module->pCubin, module->cubinSize});
        return;
    }
    const CUpti_CallbackData *data = details;
    if (data->callbackSite != CUPTI_API_ENTER || dynamic_shared_see_call(id, data->functionParams) ||
        !data->symbolName)
        return;
    LaunchCall call = launch_of(data);
    call.kernel = data->symbolName;
    if (!call.stream && strstr(data->functionName, "_ptsz"))
        call.stream = CU_STREAM_PER_THREAD; // NOLINT(performance-no-int-to-ptr)
    recorder_see_launch(&call);
}

__attribute__((visibility("default"))) int InitializeInjection(void) {
    if (!recorder_start())
        return 1;
    CUpti_SubscriberHandle subscriber;
    CUptiResult result = cuptiSubscribe(&subscriber, on_event, NULL);
    if (result == CUPTI_SUCCESS)
        result =
            cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
    for (size_t index = 0; index < COUNT_OF(launch_calls) && result == CUPTI_SUCCESS; index++)
        result = cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, launch_calls[index]);
    if (result == CUPTI_SUCCESS)
        result = dynamic_shared_subscribe(subscriber);
    const char *cause = "";
    if (result != CUPTI_SUCCESS && cuptiGetResultString(result, &cause) == CUPTI_SUCCESS)
        fprintf(stderr, "sassfix: cannot capture: %s\n", cause);
    return 1;
}
