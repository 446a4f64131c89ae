// Rewrites .nv.info: lists of offsets follow the code, and resources take their new values.
#include "cubin/attributes.h"
#include "cubin/writer.h"

// One function's section as it is rebuilt.
typedef struct {
    Writer *writer;
    const FunctionUpdate *update;
    const Resources *old, *new;
    Bytes original;
    Text section;
    bool seen[256];
} Rebuild;

static void append_word(Text *text, uint32_t word) {
    text_append(text, &word, sizeof word);
}

static bool was_changed(const FunctionUpdate *update, uint32_t offset) {
    return update->changed.count &&
           bsearch(&offset, update->changed.items, update->changed.count, sizeof offset, compare_offsets);
}

// Appends `entry` once for each copy of the instruction at `offset`, with the copy's offset in
// `offset_word` if the entry has such a word.
static void append_copies(const Rebuild *rebuild, Text *payload, Bytes entry, size_t offset_word,
                          uint32_t offset) {
    const OffsetMap *map = &rebuild->update->instructions;
    for (size_t at = offset_map_seek(map, offset); at < map->count && map->items[at].old_offset == offset;
         at++)
        for (size_t word = 0; word < entry.size / 4; word++)
            append_word(payload, word == offset_word ? map->items[at].new_offset : word_at(entry, word));
}

static void move_list(const Rebuild *rebuild, Text *payload, Bytes list, AttributeShape shape) {
    size_t size = shape.entry_words * sizeof(uint32_t);
    for (size_t at = 0; at < list.size; at += size) {
        Bytes entry = {list.data + at, size};
        uint32_t offset = word_at(entry, shape.offset_word);
        if (shape.role != ROLE_HINTS || !was_changed(rebuild->update, offset))
            append_copies(rebuild, payload, entry, shape.offset_word, offset);
    }
}

// Each copy of a branch has its targets in its own version.
static void move_branches(const Rebuild *rebuild, Text *payload, Bytes rest) {
    const OffsetMap *map = &rebuild->update->instructions;
    for (Bytes entry; branch_entry_next(&rest, &entry);) {
        uint32_t offset = word_at(entry, BRANCH_OFFSET_WORD);
        for (size_t at = offset_map_seek(map, offset); at < map->count && map->items[at].old_offset == offset;
             at++) {
            size_t version = writer_version_at(rebuild->update, map->items[at].new_offset);
            append_word(payload, map->items[at].new_offset);
            for (size_t word = BRANCH_OFFSET_WORD + 1; word < entry.size / 4; word++) {
                uint32_t value = word_at(entry, word);
                bool is_target = word >= BRANCH_HEADER_WORDS && value; // some releases leave zeros
                append_word(payload, is_target
                                         ? writer_place_in(rebuild->writer, rebuild->update, version, value)
                                         : value);
            }
        }
    }
}

static void move_group_masks(const Rebuild *rebuild, Text *payload, Bytes masks) {
    Bytes rest = rebuild->original;
    Attribute list = {0};
    while (attribute_next(&rest, &list) && list.id != ATTRIBUTE_GROUP_INSTRUCTIONS)
        continue;
    if (list.id != ATTRIBUTE_GROUP_INSTRUCTIONS || list.payload.size != masks.size) {
        text_append(payload, masks.data, masks.size);
        return;
    }
    for (size_t word = 0; word < masks.size / 4; word++)
        append_copies(rebuild, payload, (Bytes){masks.data + word * 4, 4}, SIZE_MAX,
                      word_at(list.payload, word));
}

static void append_shape(Text *payload, const uint32_t shape[3]) {
    for (size_t axis = 0; shape[0] && axis < 3; axis++)
        append_word(payload, MAX(shape[axis], 1));
}

// A record that ends up empty is left out.
static bool rebuild_record(Rebuild *rebuild, const Attribute *attribute) {
    AttributeShape shape = attribute_shape(attribute);
    Text payload = {.arena = rebuild->section.arena};
    bool first = !rebuild->seen[attribute->id];
    rebuild->seen[attribute->id] = true;
    if (shape.entry_words) {
        move_list(rebuild, &payload, attribute->payload, shape);
    } else if (shape.role == ROLE_BRANCHES) {
        move_branches(rebuild, &payload, attribute->payload);
    } else if (attribute->id == ATTRIBUTE_GROUP_MASKS && first) {
        move_group_masks(rebuild, &payload, attribute->payload);
    } else if (attribute->id == ATTRIBUTE_MAX_THREADS) {
        append_shape(&payload, rebuild->new->max_threads);
    } else if (attribute->id == ATTRIBUTE_REQUIRED_THREADS) {
        append_shape(&payload, rebuild->new->required_threads);
    } else if (attribute->id == ATTRIBUTE_BARRIERS && rebuild->new->barriers != rebuild->old->barriers) {
        attribute_append_byte(&rebuild->section, attribute->id, rebuild->new->barriers);
        return true;
    } else {
        text_append(&rebuild->section, attribute->record.data, attribute->record.size);
        return true;
    }
    if (attribute->id == ATTRIBUTE_EXITS && first)
        VEC_EACH (offset, &rebuild->update->added_exits)
            append_word(&payload, *offset);
    if (!payload.size && !attribute->payload.size && attribute->record.size)
        text_append(&rebuild->section, attribute->record.data, attribute->record.size);
    return !payload.size || attribute_append(&rebuild->section, attribute->id, bytes_of_text(&payload),
                                             rebuild->writer->error);
}

// The older ABI keeps the barrier count in the text section's flags, the newer in an attribute.
static void write_barriers(Rebuild *rebuild, Elf64_Shdr *text) {
    if (rebuild->new->barriers == rebuild->old->barriers)
        return;
    if (rebuild->writer->file.header.e_ident[EI_ABIVERSION] < NEWER_ABI)
        text->sh_flags = (text->sh_flags & ~((uint64_t)TEXT_FLAGS_BARRIER_MASK << TEXT_FLAGS_BARRIER_SHIFT)) |
                         (uint64_t)rebuild->new->barriers << TEXT_FLAGS_BARRIER_SHIFT;
    else if (!rebuild->seen[ATTRIBUTE_BARRIERS])
        attribute_append_byte(&rebuild->section, ATTRIBUTE_BARRIERS, rebuild->new->barriers);
}

static bool rebuild_function(Writer *writer, size_t index) {
    const FunctionSections *sections = &writer->cubin->elf->functions[index];
    Rebuild rebuild = {.writer = writer,
                       .update = &writer->updates[index],
                       .old = &writer->cubin->functions.items[index].resources,
                       .new = &writer->resources[index],
                       .original = writer->file.sections.items[sections->info].data,
                       .section = {.arena = writer->arena}};
    Bytes rest = rebuild.original;
    for (Attribute attribute; attribute_next(&rest, &attribute);)
        if (!rebuild_record(&rebuild, &attribute))
            return false;
    static const uint8_t addable[] = {ATTRIBUTE_EXITS, ATTRIBUTE_MAX_THREADS, ATTRIBUTE_REQUIRED_THREADS};
    for (size_t at = 0; at < COUNT_OF(addable); at++)
        if (!rebuild.seen[addable[at]] && !rebuild_record(&rebuild, &(Attribute){.id = addable[at]}))
            return false;
    write_barriers(&rebuild, &writer->file.sections.items[sections->text].header);
    if (sections->info)
        writer->file.sections.items[sections->info].data = bytes_of_text(&rebuild.section);
    else if (rebuild.section.size)
        return FAIL(writer->error, SASSFIX_UNSUPPORTED, "a function has no .nv.info section to add to");
    return true;
}

static uint32_t keyed_value(uint8_t id, uint32_t value, const Resources *old, const Resources *new) {
    if (id == ATTRIBUTE_REGISTERS)
        return new->registers;
    if (id == ATTRIBUTE_FRAME_SIZE)
        return new->frame_bytes;
    if (new->stack_bytes == old->stack_bytes)
        return value;
    if (id == ATTRIBUTE_MIN_STACK_SIZE)
        return new->stack_bytes;
    if (id == ATTRIBUTE_MAX_STACK_SIZE && value) // often left at 0
        return value == old->stack_bytes ? new->stack_bytes : MAX(value, new->stack_bytes);
    return value;
}

static void patch_keyed(Writer *writer, uint32_t section) {
    Bytes rest = writer->file.sections.items[section].data;
    const uint8_t *start = rest.data;
    for (Attribute attribute; attribute_next(&rest, &attribute);) {
        int32_t index = function_of_symbol(writer->cubin, word_at(attribute.payload, 0));
        if (index == NO_OWNER || attribute.payload.size != 8)
            continue;
        uint32_t old = word_at(attribute.payload, 1);
        uint32_t new = keyed_value(attribute.id, old, &writer->cubin->functions.items[index].resources,
                                   &writer->resources[index]);
        if (new != old)
            store_bytes(writer_edit(writer, section) + (attribute.payload.data - start) + 4, 4, new);
    }
}

bool write_attributes(Writer *writer) {
    const CubinElf *elf = writer->cubin->elf;
    patch_keyed(writer, elf->module_info);
    for (size_t index = 0; index < writer->cubin->functions.count; index++) {
        const FunctionSections *sections = &elf->functions[index];
        Elf64_Shdr *text = &writer->file.sections.items[sections->text].header;
        uint32_t registers = writer->resources[index].registers;
        if (text->sh_info >> TEXT_INFO_SYMBOL_BITS &&
            registers != writer->cubin->functions.items[index].resources.registers)
            text->sh_info = sections->symbol | registers << TEXT_INFO_SYMBOL_BITS;
        patch_keyed(writer, sections->info);
        if (writer->updates[index].code.size && !rebuild_function(writer, index))
            return false;
    }
    return true;
}
