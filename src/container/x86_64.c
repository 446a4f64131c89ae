// Splits x86-64 code into instructions, knowing only their lengths. Without that, chance bytes would seem to
// point all over a large section.
#include "container/machine_code.h"

enum { MAX_PREFIXES = 14, LONGEST_READ = 32, LEA = 0x8d, REX_W = 0x48, OPERAND_SIZE_PREFIX = 0x66 };

// What follows each opcode, sixteen to a row:
//   .  nothing          m  ModRM                 p  an opcode: this is a prefix
//   b  1 byte           B  ModRM and 1 byte      t  as B for TEST, else as m
//   z  2 or 4 bytes     Z  ModRM and 2 or 4      T  as Z for TEST, else as m
//   w  2 bytes          e  3 bytes               j  4 bytes
//   a  8 bytes          v  2, 4 or 8 bytes       *  an opcode of another map
static const char one_byte_map[16][17] = {
    "mmmmbz..mmmmbz.*", "mmmmbz..mmmmbz..", "mmmmbzp.mmmmbzp.", "mmmmbzp.mmmmbzp.",
    "pppppppppppppppp", "................", "..*mppppzZbB....", "bbbbbbbbbbbbbbbb",
    "BZ.Bmmmmmmmmmmmm", "................", "aaaa....bz......", "bbbbbbbbvvvvvvvv",
    "BBw.**BZe.w..b..", "mmmm....mmmmmmmm", "bbbbbbbbjj.b....", "p.pp..tT......mm",
};
static const char two_byte_map[16][17] = {
    "mmmm.........m.B", "mmmmmmmmmmmmmmmm", "mmmm....mmmmmmmm", "................",
    "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.mmmmmmmm",
    "jjjjjjjjjjjjjjjj", "mmmmmmmmmmmmmmmm", "...mBm.....mBmmm", "mmmmmmmmmmBmmmmm",
    "mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm",
};

static char one_byte_form(uint8_t opcode) {
    return one_byte_map[opcode / 16][opcode % 16];
}

// Maps are numbered as in VEX: 1 is 0F, 2 is 0F 38 and 3 is 0F 3A.
static char form_in_map(unsigned map, uint8_t opcode) {
    if (map == 1)
        return two_byte_map[opcode / 16][opcode % 16];
    return map == 3 ? 'B' : 'm';
}

// Returns the opcode's length, with any escape, VEX or EVEX bytes before it.
static size_t read_opcode(const uint8_t *bytes, char *form) {
    switch (bytes[0]) {
    case 0x0f:
        if (bytes[1] == 0x38 || bytes[1] == 0x3a) {
            *form = form_in_map(bytes[1] == 0x38 ? 2 : 3, bytes[2]);
            return 3;
        }
        *form = form_in_map(1, bytes[1]);
        return 2;
    case 0xc5:
        *form = form_in_map(1, bytes[2]);
        return 3;
    case 0xc4:
        *form = form_in_map(bytes[1] & 0x1f, bytes[3]);
        return 4;
    case 0x62:
        *form = form_in_map(bytes[1] & 0x7, bytes[4]);
        return 5;
    default:
        *form = one_byte_form(bytes[0]);
        return 1;
    }
}

static bool has_modrm(char form) {
    return form == 'm' || form == 'B' || form == 'Z' || form == 't' || form == 'T';
}

static bool is_relative(uint8_t modrm) {
    return (modrm & 0xc7) == 0x05;
}

// Returns the length of ModRM with its SIB byte.
static size_t read_modrm(const uint8_t *bytes, size_t *displacement_size) {
    unsigned mod = bytes[0] >> 6;
    bool has_sib = mod != 3 && (bytes[0] & 7) == 4;
    bool lacks_base = mod == 0 && (bytes[has_sib] & 7) == 5;
    *displacement_size = mod == 2 || lacks_base ? 4 : mod == 1;
    return 1 + has_sib;
}

static size_t immediate_size(char form, uint8_t modrm, size_t operand_size) {
    bool is_test = (modrm >> 3 & 7) < 2;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'j':
        return 4;
    case 'a':
        return 8;
    case 'z':
    case 'Z':
        return MIN(operand_size, 4);
    case 'v':
        return operand_size;
    case 't':
        return is_test;
    case 'T':
        return is_test ? MIN(operand_size, 4) : 0;
    default:
        return 0;
    }
}

// MOV, PUSH and ADD can make a pointer of their constant. Masks and comparisons cannot.
static bool may_make_pointer(uint8_t opcode, uint8_t modrm) {
    return one_byte_form(opcode) == 'v' || opcode == 0xc7 || opcode == 0x68 || opcode == 0x05 ||
           (opcode == 0x81 && (modrm >> 3 & 7) == 0);
}

// Returns its length. LONGEST_READ bytes must be readable.
static size_t visit_instruction(const uint8_t *bytes, uint64_t address, OperandVisitor visitor) {
    size_t at = 0, operand_size = 4, displacement_size = 0;
    for (; at < MAX_PREFIXES && one_byte_form(bytes[at]) == 'p'; at++)
        if (bytes[at] == OPERAND_SIZE_PREFIX)
            operand_size = 2;
        else if ((bytes[at] & 0xf8) == REX_W)
            operand_size = 8;
    uint8_t opcode = bytes[at];
    char form;
    at += read_opcode(bytes + at, &form);
    uint8_t modrm = bytes[at];
    if (has_modrm(form))
        at += read_modrm(bytes + at, &displacement_size);
    size_t constant_size = immediate_size(form, modrm, operand_size);
    size_t length = at + displacement_size + constant_size;
    if (displacement_size == 4 && is_relative(modrm))
        visitor.visit(visitor.context, HOST_ADDRESS,
                      address + length + sign_extend(load_bytes(bytes + at, 4), 32));
    else if (displacement_size == 4)
        visitor.visit(visitor.context, HOST_NUMBER, load_bytes(bytes + at, 4));
    if (constant_size == 8)
        visitor.visit(visitor.context, HOST_WIDE, load_bytes(bytes + length - 8, 8));
    else if (constant_size == 4 && may_make_pointer(opcode, modrm))
        visitor.visit(visitor.context, HOST_NUMBER, load_bytes(bytes + length - 4, 4));
    return length;
}

// Data among the code puts the walk out of step for a few instructions. A 64-bit LEA, the usual way to take
// an address, is unlikely enough by chance to be looked for at every byte.
static void visit_leas(Bytes code, uint64_t address, OperandVisitor visitor) {
    enum { LENGTH = 7 };
    for (size_t at = 0; at + LENGTH <= code.size; at++)
        if (code.data[at + 1] == LEA && is_relative(code.data[at + 2]) && (code.data[at] & 0xfb) == REX_W)
            visitor.visit(visitor.context, HOST_ADDRESS,
                          address + at + LENGTH + sign_extend(load_bytes(code.data + at + 3, 4), 32));
}

void x86_64_visit_operands(Bytes code, uint64_t address, OperandVisitor visitor) {
    size_t at = 0;
    while (at + LONGEST_READ <= code.size)
        at += visit_instruction(code.data + at, address + at, visitor);
    while (at < code.size) {
        uint8_t padded[LONGEST_READ] = {0};
        at += visit_instruction(memcpy(padded, code.data + at, code.size - at), address + at, visitor);
    }
    visit_leas(code, address, visitor);
}
