#include "validator/gpu/gpu.h"

#include "validator/launch/variables.h"

static void close_gpu(void *resource) {
    Gpu *gpu = resource;
    gpu->driver.cuCtxDestroy_v2(gpu->context);
}

static bool create_context(Gpu *gpu, Error *error) {
    const Driver *driver = &gpu->driver;
    int device, major, minor;
    if (!DRIVER_CALL(driver, error, cuInit, 0) || !DRIVER_CALL(driver, error, cuDeviceGet, &device, 0) ||
        !DRIVER_CALL(driver, error, cuDeviceGetName, gpu->name, sizeof gpu->name - 1, device) ||
        !DRIVER_CALL(driver, error, cuDeviceGetAttribute, &major, DEVICE_ATTRIBUTE_MAJOR, device) ||
        !DRIVER_CALL(driver, error, cuDeviceGetAttribute, &minor, DEVICE_ATTRIBUTE_MINOR, device))
        return false;
    gpu->sm = 10 * major + minor;
    return DRIVER_CALL(driver, error, cuCtxCreate_v2, &gpu->context, 0, device);
}

bool gpu_open(Arena *arena, Gpu **gpu, Error *error) {
    *gpu = NEW(arena, Gpu, 1);
    if (!driver_load(&(*gpu)->driver, error) || !create_context(*gpu, error)) {
        error->status = SASSFIX_NO_DEVICE;
        error_add_context(error, "no usable GPU");
        return false;
    }
    arena_defer(arena, close_gpu, *gpu);
    return true;
}

static void unload_module(void *resource) {
    const GpuModule *module = resource;
    module->gpu->driver.cuCtxSetCurrent(module->gpu->context);
    module->gpu->driver.cuModuleUnload(module->handle);
}

// The driver does not give out some of the compiler's own, such as strings. Kernels do not write those.
static bool save_variables(Arena *arena, GpuModule *module, Error *error) {
    const Driver *driver = &module->gpu->driver;
    const Cubin *cubin = module->cubin;
    VEC_EACH (symbol, &cubin->symbols) {
        GpuVariable variable = {.name = symbol->name};
        if (!is_variable(cubin, symbol) || cubin->data.items[symbol->owner].space != DATA_GLOBAL ||
            driver->cuModuleGetGlobal_v2(&variable.address, &variable.initial.size, module->handle,
                                         symbol->name))
            continue;
        uint8_t *initial = NEW_RAW(arena, uint8_t, variable.initial.size);
        if (!DRIVER_CALL(driver, error, cuMemcpyDtoH_v2, initial, variable.address, variable.initial.size))
            return false;
        variable.initial.data = initial;
        VEC_PUSH(arena, &module->variables, variable);
    }
    return true;
}

bool gpu_load(Arena *arena, Gpu *gpu, const Cubin *cubin, GpuModule **module, Error *error) {
    if (gpu->lost)
        return FAIL(error, SASSFIX_NO_DEVICE, "the GPU is unusable after a kernel's fault");
    *module = NEW(arena, GpuModule, 1);
    **module = (GpuModule){.gpu = gpu, .cubin = cubin};
    // A copy, because a cubin inside a container need not be aligned.
    const void *image = arena_copy(arena, cubin->image.data, cubin->image.size);
    if (!DRIVER_CALL(&gpu->driver, error, cuCtxSetCurrent, gpu->context) ||
        !DRIVER_CALL(&gpu->driver, error, cuModuleLoadData, &(*module)->handle, image)) {
        error->status = SASSFIX_NO_DEVICE;
        error_add_context(error, "the %s (sm_%d) cannot load this sm_%d code", gpu->name, gpu->sm, cubin->sm);
        return false;
    }
    arena_defer(arena, unload_module, *module);
    return save_variables(arena, *module, error);
}
