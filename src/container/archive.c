// Static libraries. Members keep their order and headers, and the symbol index follows them.
#include <ar.h>
#include <libelf.h>
#include <stdio.h>

#include "container/layout.h"

#define THIN_MAGIC "!<thin>\n"

bool is_archive(Bytes bytes) {
    return bytes.size >= SARMAG &&
           (!memcmp(bytes.data, ARMAG, SARMAG) || !memcmp(bytes.data, THIN_MAGIC, SARMAG));
}

static bool damaged(Error *error, size_t offset) {
    return FAIL(error, SASSFIX_BAD_INPUT, "truncated or damaged archive: bad member at offset %zu", offset);
}

// libelf cuts a member short at the end of the file without saying so.
static bool size_is_declared(const uint8_t *header, size_t size) {
    char digits[sizeof(((struct ar_hdr *)0)->ar_size) + 1] = {0};
    memcpy(digits, header + offsetof(struct ar_hdr, ar_size), sizeof digits - 1);
    return strtoull(digits, NULL, 10) == size;
}

static bool read_member(Arena *arena, Container *container, Elf *member, size_t *offset, Error *error) {
    const Elf_Arhdr *header = elf_getarhdr(member);
    size_t start = *offset + sizeof(struct ar_hdr);
    if (!header || !bytes_hold(container->image, start, header->ar_size) ||
        !size_is_declared(container->image.data + *offset, header->ar_size))
        return damaged(error, *offset);
    Bytes bytes = {container->image.data + start, header->ar_size};
    const char *name = arena_printf(arena, "%.4096s", header->ar_name);
    *offset = align_up(start + bytes.size, 2);
    if (member_read(arena, container, bytes, name, error))
        return true;
    error_add_context(error, "member %s", text_printable(arena, name));
    return false;
}

bool archive_read(Arena *arena, Container *container, Error *error) {
    if (memcmp(container->image.data, ARMAG, SARMAG) != 0)
        return FAIL(error, SASSFIX_UNSUPPORTED,
                    "a thin archive holds no code: rewrite the objects that it names");
    if (container->image.size >= SARMAG + 3 && !memcmp(container->image.data + SARMAG, "#1/", 3))
        return FAIL(error, SASSFIX_UNSUPPORTED, "the archive is in BSD format: pack its objects with GNU ar");
    Elf *archive = elf_handle_open(arena, container->image);
    for (size_t offset = SARMAG; offset < container->image.size;) {
        Arena *owner = arena_child(arena);
        Elf *member =
            archive && elf_rand(archive, offset) == offset ? elf_begin(-1, ELF_C_READ_MMAP, archive) : NULL;
        if (!member)
            return damaged(error, offset);
        arena_defer(owner, elf_handle_close, member);
        if (!read_member(arena, container, member, &offset, error))
            return false;
        arena_free(owner);
    }
    return true;
}

static uint64_t load_big_endian(const uint8_t *data, size_t size) {
    return __builtin_bswap64(load_bytes(data, size)) >> (64 - 8 * size);
}

static int compare_header_to_member(const void *header, const void *member) {
    return ORDER((const uint8_t *)header, ((const Member *)member)->bytes.data - sizeof(struct ar_hdr));
}

// The index is the first member: a count, then the offset of a member's header for each symbol.
static bool update_index(const Container *container, const size_t *new_offsets, uint8_t *output,
                         Error *error) {
    const Layout *layout = container->layout;
    const uint8_t *name = container->image.data + SARMAG;
    size_t width = !memcmp(name, "/ ", 2) ? 4 : !memcmp(name, "/SYM64/ ", 8) ? 8 : 0;
    Bytes index = layout->members.items[0].bytes;
    if (!width)
        return true;
    if (index.size < width || load_big_endian(index.data, width) >= index.size / width ||
        layout->members.items[0].slots.count)
        return damaged(error, SARMAG);
    for (size_t symbol = load_big_endian(index.data, width); symbol; symbol--) {
        uint64_t offset = MIN(load_big_endian(index.data + symbol * width, width), container->image.size);
        const Member *member = bsearch(container->image.data + offset, layout->members.items,
                                       layout->members.count, sizeof *member, compare_header_to_member);
        if (!member)
            return damaged(error, SARMAG);
        uint64_t moved = new_offsets[member - layout->members.items];
        if (moved > low_mask(8 * width))
            return FAIL(error, SASSFIX_TOO_LARGE, "the archive would outgrow its index's limit of 4 GiB");
        store_bytes(output + offset_in(container->image, index) + symbol * width, width,
                    __builtin_bswap64(moved << (64 - 8 * width)));
    }
    return true;
}

static void append_member(Text *output, const Member *member, Bytes contents) {
    struct ar_hdr header;
    memcpy(&header, member->bytes.data - sizeof header, sizeof header);
    char digits[24];
    snprintf(digits, sizeof digits, "%-10zu", contents.size);
    memcpy(header.ar_size, digits, sizeof header.ar_size);
    text_append(output, &header, sizeof header);
    text_append(output, contents.data, contents.size);
    if (contents.size % 2)
        text_puts(output, "\n");
}

bool archive_write(Arena *arena, const Container *container, Bytes *image, Error *error) {
    Layout *layout = container->layout;
    size_t expected = container->image.size;
    VEC_EACH (slot, &layout->slots) // generous, so that the output is never copied to grow
        if (slot->replacement.size > slot->payload.size)
            expected += slot->replacement.size - slot->payload.size + BUFSIZ;
    Text output = {.arena = arena};
    text_reserve(&output, expected);
    text_puts(&output, ARMAG);
    size_t *new_offsets = NEW(arena, size_t, layout->members.count);
    Arena *scratch = arena_child(arena);
    VEC_EACH (member, &layout->members) {
        Bytes contents;
        if (!member_write(scratch, layout, member, &contents, error))
            return false;
        new_offsets[member - layout->members.items] = output.size;
        append_member(&output, member, contents);
        arena_free(scratch);
    }
    *image = (Bytes){(const uint8_t *)output.data, output.size};
    return update_index(container, new_offsets, (uint8_t *)output.data, error);
}
