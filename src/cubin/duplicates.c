#include "cubin/duplicates.h"

#include <stdlib.h>

#include "cubin/elf_file.h"

static int compare_bytes(const void *a, size_t a_size, const void *b, size_t b_size) {
    return a_size != b_size ? ORDER(a_size, b_size) : a_size && a != b ? memcmp(a, b, a_size) : 0;
}

#define COMPARE_LISTS(a, b)                                                                                  \
    compare_bytes((a).items, (a).count * sizeof *(a).items, (b).items, (b).count * sizeof *(b).items)

// Whatever is not blanked here is compared as it is, so a member that is forgotten only keeps functions
// apart.
static void blank_lists(const CubinFunction *function, CubinFunction *rest) {
    memcpy(rest, function, sizeof *rest);
    rest->name = NULL;
    rest->code.data = NULL;
    rest->parameters.items = NULL;
    rest->subroutines.items = NULL;
    rest->relocations.items = NULL;
    rest->branch_hints.items = NULL;
    rest->pinned.items = NULL;
    for (unsigned bank = 0; bank < CONSTANT_BANKS; bank++)
        rest->constant_banks[bank].data = NULL;
}

// Their counts are known to be equal.
static int compare_lists(const CubinFunction *a, const CubinFunction *b) {
    int order = compare_bytes(a->code.data, a->code.size, b->code.data, b->code.size);
    order = order ? order : COMPARE_LISTS(a->parameters, b->parameters);
    order = order ? order : COMPARE_LISTS(a->relocations, b->relocations);
    order = order ? order : COMPARE_LISTS(a->pinned, b->pinned);
    for (size_t i = 0; !order && i < a->subroutines.count; i++) {
        const Subroutine *first = &a->subroutines.items[i], *second = &b->subroutines.items[i];
        order = first->offset != second->offset ? ORDER(first->offset, second->offset)
                                                : ORDER(first->size, second->size);
    }
    for (size_t i = 0; !order && i < a->branch_hints.count; i++) {
        const BranchHint *first = &a->branch_hints.items[i], *second = &b->branch_hints.items[i];
        order = first->offset != second->offset ? ORDER(first->offset, second->offset)
                                                : COMPARE_LISTS(first->targets, second->targets);
    }
    for (unsigned bank = 0; !order && bank < CONSTANT_BANKS; bank++) {
        Bytes first = a->constant_banks[bank], second = b->constant_banks[bank];
        order = compare_bytes(first.data, first.size, second.data, second.size);
    }
    return order;
}

static int compare_functions(const CubinFunction *a, const CubinFunction *b) {
    if (a->code.size != b->code.size)
        return ORDER(a->code.size, b->code.size);
    CubinFunction first, second;
    blank_lists(a, &first);
    blank_lists(b, &second);
    int order = compare_bytes(&first, sizeof first, &second, sizeof second);
    return order ? order : compare_lists(a, b);
}

typedef struct {
    const CubinFunction *function;
    uint32_t index;
} Entry;

static int compare_entries(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    int order = compare_functions(a->function, b->function);
    return order ? order : ORDER(a->index, b->index);
}

Duplicates *cubin_find_duplicates(Arena *arena, const Cubin *cubin) {
    uint32_t count = (uint32_t)cubin->functions.count;
    Duplicates *duplicates = NEW(arena, Duplicates, count);
    Entry *sorted = NEW_RAW(arena, Entry, count);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (Entry){&cubin->functions.items[i], i};
    qsort(sorted, count, sizeof *sorted, compare_entries);
    for (uint32_t i = 0; i < count; i++) {
        if (i && !compare_functions(sorted[i - 1].function, sorted[i].function))
            duplicates[sorted[i - 1].index].next = sorted[i].index;
        else
            duplicates[sorted[i].index].is_first = true;
    }
    return duplicates;
}
