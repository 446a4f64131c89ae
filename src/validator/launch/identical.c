#include "validator/launch/identical.h"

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
                identical_parameters(a, b) && !memcmp(a->cluster, b->cluster, sizeof a->cluster) &&
                a->max_cluster == b->max_cluster && a->needs_cluster == b->needs_cluster &&
                a->relocations.count == b->relocations.count;
    for (size_t i = 0; same && i < a->relocations.count; i++)
        same = same_relocation(&a->relocations.items[i], &b->relocations.items[i]);
    for (int bank = 0; same && bank < CONSTANT_BANKS; bank++)
        same = bytes_equal(a->constant_banks[bank], b->constant_banks[bank]);
    return same;
}
