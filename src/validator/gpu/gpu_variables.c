#include "validator/gpu/gpu_variables.h"

bool gpu_variables_reset(const GpuModule *module, Error *error) {
    VEC_EACH (variable, &module->variables)
        if (!DRIVER_CALL(&module->gpu->driver, error, cuMemcpyHtoD_v2, variable->address,
                         variable->initial.data, variable->initial.size))
            return false;
    return true;
}

bool gpu_variables_read(Arena *arena, const GpuModule *module, Bytes **values, Error *error) {
    *values = NEW(arena, Bytes, module->variables.count);
    for (size_t i = 0; i < module->variables.count; i++) {
        const GpuVariable *variable = &module->variables.items[i];
        uint8_t *value = NEW_RAW(arena, uint8_t, variable->initial.size);
        (*values)[i] = (Bytes){value, variable->initial.size};
        if (!DRIVER_CALL(&module->gpu->driver, error, cuMemcpyDtoH_v2, value, variable->address,
                         variable->initial.size))
            return false;
    }
    return true;
}

// The offset of the first byte that differs, or the size. One that neither run changed does not count: it may
// be part of an address, and each module lies elsewhere.
static size_t first_difference(const GpuVariable *in_a, Bytes a, const GpuVariable *in_b, Bytes b) {
    size_t at = 0;
    while (at < a.size && (a.data[at] == b.data[at] ||
                           (a.data[at] == in_a->initial.data[at] && b.data[at] == in_b->initial.data[at])))
        at++;
    return at;
}

static const GpuVariable *find_variable(const GpuModule *module, const GpuVariable *like) {
    VEC_EACH (variable, &module->variables)
        if (variable->initial.size == like->initial.size && !strcmp(variable->name, like->name))
            return variable;
    return NULL;
}

bool gpu_variables_compare(Arena *arena, const GpuModule *reference, const Bytes *expected,
                           const GpuModule *module, const char **difference, Error *error) {
    Arena *scratch = arena_child(arena);
    Bytes *values;
    bool read = gpu_variables_read(scratch, module, &values, error);
    *difference = NULL;
    for (size_t i = 0; read && !*difference && i < reference->variables.count; i++) {
        const GpuVariable *in_a = &reference->variables.items[i], *in_b = find_variable(module, in_a);
        if (!in_b)
            continue;
        Bytes a = expected[i], b = values[in_b - module->variables.items];
        size_t at = first_difference(in_a, a, in_b, b);
        if (at < a.size)
            *difference = arena_printf(arena, "the variable %s, byte %zu: A has 0x%02x; B has 0x%02x",
                                       in_a->name, at, a.data[at], b.data[at]);
    }
    arena_free(scratch);
    return read;
}
