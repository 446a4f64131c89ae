// One file, alone or in an archive.
#include "container/layout.h"
#include "container/references.h"
#include "cubin/cubin.h"

static void read_cubin(Arena *arena, Container *container, Bytes bytes, ContainerEntry entry) {
    Layout *layout = container->layout;
    entry.sm = cubin_sm(bytes);
    entry.size = bytes.size;
    entry.relocatable = load_bytes(bytes.data + offsetof(Elf64_Ehdr, e_type), 2) == ET_REL;
    entry.fatbin = layout->fatbins.count;
    VEC_PUSH(arena, &layout->fatbins, (Fatbin){.bytes = bytes, .slots = {layout->slots.count, 1}});
    VEC_PUSH(arena, &layout->slots, (Slot){.payload = bytes, .packed_size = bytes.size});
    VEC_PUSH(arena, &container->entries, entry);
}

static void set_freedom(Arena *scratch, Layout *layout, const ElfFile *file, const Region *region) {
    Arena *arena = arena_child(scratch);
    if (file->header.e_type != ET_REL)
        linked_find_movable(arena, layout, file, region);
    Spans reached = find_direct_references(arena, file, region->section);
    VEC_EACH (part, &reached) {
        region_pin(layout, region, part->start, part->end);
        region_mark_payload(layout, region, part->start);
    }
    arena_free(arena);
}

// Like cuobjdump, this looks at code that awaits the device link only where there is no linked code.
static bool read_host(Arena *arena, Arena *scratch, Container *container, Member *member,
                      ContainerEntry model, Error *error) {
    Layout *layout = container->layout;
    ElfFile file;
    if (!elf_file_open(scratch, member->bytes, &file, error))
        return false;
    member->kind = file.header.e_type == ET_REL ? CONTAINER_OBJECT : CONTAINER_LINKED;
    model.relocatable = !elf_file_find(&file, ".nv_fatbin");
    const char *name = model.relocatable ? "__nv_relfatbin" : ".nv_fatbin";
    const uint8_t *end = member->bytes.data + sizeof file.header;
    for (size_t index = 1; index < file.sections.count; index++) {
        const ElfSection *section = &file.sections.items[index];
        if (strcmp(section->name, name) != 0 || !section->data.size)
            continue;
        if (section->data.data < end)
            return FAIL(error, SASSFIX_BAD_INPUT, "damaged ELF file: its %s sections overlap", name);
        end = section->data.data + section->data.size;
        if (!region_read(arena, container, (Region){.bytes = section->data, .section = index}, model, error))
            return false;
        set_freedom(scratch, layout, &file, &layout->regions.items[layout->regions.count - 1]);
        if (member->kind == CONTAINER_LINKED) // where a linker merges them all into one
            break;
    }
    return true;
}

bool member_read(Arena *arena, Container *container, Bytes bytes, const char *name, Error *error) {
    Layout *layout = container->layout;
    Member member = {
        .bytes = bytes, .slots.first = layout->slots.count, .regions.first = layout->regions.count};
    ContainerEntry model = {.kind = ENTRY_CUBIN, .name = name};
    bool succeeded = true;
    if (cubin_sm(bytes)) {
        member.kind = CONTAINER_CUBIN;
        read_cubin(arena, container, bytes, model);
    } else if (is_fatbin(bytes)) {
        member.kind = CONTAINER_FATBIN;
        succeeded = region_read(arena, container, (Region){.bytes = bytes}, model, error);
    } else if (is_elf(bytes)) {
        Arena *scratch = arena_child(arena);
        succeeded = read_host(arena, scratch, container, &member, model, error);
        arena_free(scratch);
    }
    member.slots.count = layout->slots.count - member.slots.first;
    member.regions.count = layout->regions.count - member.regions.first;
    VEC_PUSH(arena, &layout->members, member);
    return succeeded;
}

bool member_is_replaced(const Layout *layout, const Member *member) {
    VEC_EACH (slot, SLICE(&layout->slots, member->slots))
        if (slot->replacement.data)
            return true;
    return false;
}

bool member_write(Arena *arena, Layout *layout, const Member *member, Bytes *image, Error *error) {
    *image = member->bytes;
    if (!member_is_replaced(layout, member))
        return true;
    if (member->kind == CONTAINER_OBJECT)
        return object_write(arena, layout, member, image, error);
    if (member->kind == CONTAINER_LINKED)
        return linked_write(arena, layout, member, image, error);
    if (member->kind == CONTAINER_FATBIN) {
        *image = region_rebuild(arena, layout, &layout->regions.items[member->regions.first]);
        return true;
    }
    Slot *slot = &layout->slots.items[member->slots.first];
    *image =
        (Bytes){arena_copy(arena, slot->replacement.data, slot->replacement.size), slot->replacement.size};
    slot_release(slot);
    return true;
}
