// The driver cannot list a module's variables, so their names are read from each cubin as it is loaded.
#include <pthread.h>

#include "cubin/cubin.h"
#include "runtime/cupti/recorder.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *variables_by_kernel;

typedef struct {
    Arena arena;
    Bytes image;
} Module;

// A variable that the loader fills with addresses must get those of the replay, so it is left out.
static bool is_worth_recording(const Cubin *cubin, const CubinSymbol *symbol) {
    if (symbol->kind != SYMBOL_DATA || !symbol->is_object || !symbol->size || symbol->name[0] == '$')
        return false;
    const CubinData *data = &cubin->data.items[symbol->owner];
    VEC_EACH (relocation, &data->relocations)
        if (relocation->offset - symbol->offset < symbol->size)
            return false;
    return data->space != DATA_SHARED && data->function < 0;
}

static bool add_module(void *context, Error *error) {
    Module *module = context;
    Cubin cubin;
    if (!cubin_open(&module->arena, module->image, &cubin, error))
        return false;
    json_t *names = json_array();
    VEC_EACH (symbol, &cubin.symbols)
        if (is_worth_recording(&cubin, symbol))
            json_array_append_new(names, json_string(symbol->name));
    pthread_mutex_lock(&lock);
    if (!variables_by_kernel)
        variables_by_kernel = json_object();
    VEC_EACH (function, &cubin.functions)
        if (function->is_kernel && json_array_size(names))
            json_object_set(variables_by_kernel, function->name, names);
    pthread_mutex_unlock(&lock);
    json_decref(names);
    return true;
}

void modules_add(Bytes cubin) {
    Module module = {.image = cubin};
    Error ignored; // its launches are then recorded without variables
    arena_guard(&module.arena, add_module, &module, &ignored);
    arena_free(&module.arena);
}

json_t *modules_variables_of(const char *kernel) {
    pthread_mutex_lock(&lock);
    json_t *names = json_incref(json_object_get(variables_by_kernel, kernel));
    pthread_mutex_unlock(&lock);
    return names;
}
