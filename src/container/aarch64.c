// AArch64 builds an address in steps: ADRP gives its page, and an ADD, a load or a store adds the rest.
#include "container/machine_code.h"

enum { REGISTERS = 32 };

static uint64_t field(uint32_t word, unsigned first, unsigned bits) {
    return word >> first & low_mask(bits);
}

// A load's or store's unsigned offset counts in units of its size.
static uint64_t access_offset(uint32_t word) {
    bool is_128_bits = field(word, 26, 1) && field(word, 23, 1);
    return field(word, 10, 12) << (is_128_bits ? 4 : field(word, 30, 2));
}

void aarch64_visit_operands(Bytes code, uint64_t address, OperandVisitor visitor) {
    uint64_t pages[REGISTERS] = {0}, constants[REGISTERS] = {0};
    bool has_page[REGISTERS] = {0};
    for (size_t at = 0; at + 4 <= code.size; at += 4, address += 4) {
        uint32_t word = load_bytes(code.data + at, 4);
        unsigned result = field(word, 0, 5), base = field(word, 5, 5);
        uint64_t distance = sign_extend(field(word, 5, 19) << 2 | field(word, 29, 2), 21);
        if ((word & 0x9f000000) == 0x90000000) { // ADRP
            pages[result] = (address / CODE_PAGE_BYTES + distance) * CODE_PAGE_BYTES;
            has_page[result] = true;
            visitor.visit(visitor.context, HOST_PAGE, pages[result]);
        } else if ((word & 0x9f000000) == 0x10000000) { // ADR
            visitor.visit(visitor.context, HOST_ADDRESS, address + distance);
        } else if ((word & 0x3b000000) == 0x18000000) { // LDR of a literal
            visitor.visit(visitor.context, HOST_ADDRESS, address + sign_extend(field(word, 5, 19) << 2, 21));
        } else if ((word & 0xffc00000) == 0x91000000 && has_page[base]) { // ADD
            visitor.visit(visitor.context, HOST_ADDRESS, pages[base] + field(word, 10, 12));
            has_page[base] = result != base;
        } else if ((word & 0x3b000000) == 0x39000000 && has_page[base]) { // LDR or STR
            visitor.visit(visitor.context, HOST_ADDRESS, pages[base] + access_offset(word));
        } else if ((word & 0xdf800000) == 0xd2800000) { // MOVZ or MOVK
            unsigned shift = 16 * field(word, 21, 2);
            bool keeps = field(word, 29, 1);
            uint64_t kept = keeps ? constants[result] & ~(low_mask(16) << shift) : 0;
            constants[result] = kept | field(word, 5, 16) << shift;
            if (keeps)
                visitor.visit(visitor.context, HOST_NUMBER, constants[result]);
        }
    }
}
