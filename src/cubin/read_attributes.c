// Fills each function's resources, parameters and pinned instructions from .nv.info.
#include "cubin/attributes.h"
#include "cubin/internal.h"

int compare_offsets(const void *a, const void *b) {
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void forbid(CubinFunction *function, const char *reason) {
    if (!function->immovable)
        function->immovable = reason;
}

static const char *unknown_attribute(Arena *arena, const Attribute *attribute) {
    return arena_printf(arena, "unknown attribute 0x%02x may hold code offsets", attribute->id);
}

// The module's section keys these by symbol. Some releases put them in the function's own.
static void read_keyed(Cubin *cubin, const Attribute *attribute) {
    int32_t index = function_of_symbol(cubin, word_at(attribute->payload, 0));
    if (index == NO_OWNER)
        return;
    Resources *resources = &cubin->functions.items[index].resources;
    uint32_t value = word_at(attribute->payload, 1);
    if (attribute->id == ATTRIBUTE_REGISTERS)
        resources->registers = value;
    else if (attribute->id == ATTRIBUTE_FRAME_SIZE)
        resources->frame_bytes = value;
    else if (attribute->id == ATTRIBUTE_MIN_STACK_SIZE)
        resources->stack_bytes = value;
}

static void read_shape(uint32_t shape[3], Bytes payload) {
    for (size_t axis = 0; axis < 3; axis++)
        shape[axis] = MAX(word_at(payload, axis), 1);
}

// Each record is 16 bytes, so the size of the section bounds the ordinals.
static bool read_parameter(Arena *arena, CubinFunction *function, const Attribute *attribute, size_t limit) {
    uint32_t ordinal = word_at(attribute->payload, 1) & 0xffff;
    uint32_t details = word_at(attribute->payload, 2);
    if (ordinal >= limit)
        return false;
    while (function->parameters.count <= ordinal)
        VEC_PUSH(arena, &function->parameters, (Parameter){0});
    function->parameters.items[ordinal] =
        (Parameter){.offset = word_at(attribute->payload, 1) >> 16,
                    .size = attribute->id == ATTRIBUTE_PARAMETER ? details >> 18 : details & 0xffff};
    return true;
}

static void read_branch_hints(Arena *arena, CubinFunction *function, Bytes rest) {
    for (Bytes entry; branch_entry_next(&rest, &entry);) {
        BranchHint hint = {.offset = word_at(entry, BRANCH_OFFSET_WORD)};
        for (size_t word = BRANCH_HEADER_WORDS; word < entry.size / 4; word++)
            VEC_PUSH(arena, &hint.targets, word_at(entry, word));
        VEC_PUSH(arena, &function->branch_hints, hint);
    }
}

static void read_offsets(Arena *arena, CubinFunction *function, const Attribute *attribute) {
    AttributeShape shape = attribute_shape(attribute);
    if (shape.role == ROLE_UNKNOWN && !function->immovable)
        function->immovable = unknown_attribute(arena, attribute);
    if (shape.role == ROLE_BRANCHES)
        read_branch_hints(arena, function, attribute->payload);
    if (!shape.entry_words)
        return;
    for (size_t word = shape.offset_word; word < attribute->payload.size / 4; word += shape.entry_words) {
        uint32_t offset = word_at(attribute->payload, word);
        if (offset >= function->code.size || offset % 8)
            forbid(function, "an attribute lists an offset that is no instruction");
        else if (shape.role == ROLE_PINS)
            VEC_PUSH(arena, &function->pinned, offset);
    }
}

static bool read_function_attributes(Arena *arena, Cubin *cubin, size_t index) {
    CubinFunction *function = &cubin->functions.items[index];
    FunctionSections *sections = &cubin->elf->functions[index];
    Bytes rest = cubin->elf->file.sections.items[sections->info].data;
    size_t parameter_limit = rest.size / 16;
    function->parameter_base = function->constant_banks[0].size;
    for (Attribute attribute; attribute_next(&rest, &attribute);) {
        read_offsets(arena, function, &attribute);
        switch (attribute.id) {
        case ATTRIBUTE_MAX_THREADS:
            read_shape(function->resources.max_threads, attribute.payload);
            break;
        case ATTRIBUTE_REQUIRED_THREADS:
            read_shape(function->resources.required_threads, attribute.payload);
            break;
        case ATTRIBUTE_CLUSTER_SHAPE:
            read_shape(function->cluster, attribute.payload);
            break;
        case ATTRIBUTE_EXPLICIT_CLUSTER:
            function->needs_cluster = true;
            break;
        case ATTRIBUTE_MAX_CLUSTER:
            function->max_cluster = word_at(attribute.payload, 0);
            break;
        case ATTRIBUTE_PARAMETER_BANK:
            function->parameter_base = word_at(attribute.payload, 1) & 0xffff;
            break;
        case ATTRIBUTE_PARAMETER:
        case ATTRIBUTE_LARGE_PARAMETER:
            if (!read_parameter(arena, function, &attribute, parameter_limit))
                return false;
            break;
        case ATTRIBUTE_REGISTER_LIMIT:
            function->resources.register_limit = attribute.value;
            break;
        case ATTRIBUTE_BARRIERS:
            function->resources.barriers = attribute.value;
            break;
        case ATTRIBUTE_EXTERNS:
            sections->calls_driver = true;
            break;
        case ATTRIBUTE_REGISTER_RECONFIGURATION:
            forbid(function, "it changes its register count while it runs");
            break;
        default:
            read_keyed(cubin, &attribute);
        }
    }
    SORT(&function->pinned, compare_offsets);
    return !rest.size;
}

bool read_attributes(Arena *arena, Cubin *cubin, Error *error) {
    Bytes rest = cubin->elf->file.sections.items[cubin->elf->module_info].data;
    const char *unknown = NULL;
    for (Attribute attribute; attribute_next(&rest, &attribute);) {
        read_keyed(cubin, &attribute);
        if (!unknown && attribute_shape(&attribute).role != ROLE_NO_OFFSETS)
            unknown = unknown_attribute(arena, &attribute);
    }
    if (rest.size)
        return FAIL(error, SASSFIX_BAD_INPUT, "damaged cubin: bad record in .nv.info");
    for (size_t index = 0; index < cubin->functions.count; index++) {
        CubinFunction *function = &cubin->functions.items[index];
        if (!read_function_attributes(arena, cubin, index))
            return FAIL(error, SASSFIX_BAD_INPUT, "damaged cubin: bad record in .nv.info.%s",
                        text_printable(arena, function->name));
        forbid(function, unknown);
        function->resources.stack_bytes =
            MAX(function->resources.stack_bytes, function->resources.frame_bytes);
    }
    return true;
}
