#include "validator/identical.h"

#include "base/text.h"

static bool same_relocation(const Relocation *a, const Relocation *b) {
    return a->offset == b->offset && a->type == b->type && a->addend == b->addend &&
           !strcmp(a->symbol_name, b->symbol_name);
}

bool identical_parameters(const CubinFunction *a, const CubinFunction *b) {
    size_t size = sizeof *a->parameters.items;
    return bytes_equal((Bytes){(const uint8_t *)a->parameters.items, a->parameters.count * size},
                       (Bytes){(const uint8_t *)b->parameters.items, b->parameters.count * size});
}

bool identical_functions(const CubinFunction *a, const CubinFunction *b) {
    bool same = bytes_equal(a->code, b->code) && !memcmp(&a->resources, &b->resources, sizeof a->resources) &&
                identical_parameters(a, b) && a->relocations.count == b->relocations.count;
    for (size_t i = 0; same && i < a->relocations.count; i++)
        same = same_relocation(&a->relocations.items[i], &b->relocations.items[i]);
    for (int bank = 0; same && bank < CONSTANT_BANKS; bank++)
        same = bytes_equal(a->constant_banks[bank], b->constant_banks[bank]);
    return same;
}

// Constants are compared as each function sees them. A rewrite may add sections of constants and of shared
// memory, and moves the places in its own code that a jump table names.
static Bytes describe_data(Arena *arena, const Cubin *cubin) {
    Text text = {.arena = arena};
    VEC_EACH (data, &cubin->data) {
        if (data->space == DATA_GLOBAL) {
            text_printf(&text, "%zu:", data->initial.size);
            text_append(&text, data->initial.data, data->initial.size);
        }
        VEC_EACH (relocation, &data->relocations) {
            bool into_code = cubin->symbols.items[relocation->symbol].kind == SYMBOL_CODE;
            text_printf(&text, "%u %s %lld\n", relocation->offset, relocation->symbol_name,
                        into_code ? 0 : (long long)relocation->addend);
        }
    }
    return (Bytes){(const uint8_t *)text.data, text.size};
}

bool identical_data(Arena *scratch, const Cubin *a, const Cubin *b) {
    ArenaMark mark = arena_mark(scratch);
    bool same = bytes_equal(describe_data(scratch, a), describe_data(scratch, b));
    arena_rewind(scratch, mark);
    return same;
}
