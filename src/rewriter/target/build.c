#include "rewriter/target/build.h"

#include <stdarg.h>
#include <stdio.h>

#include "encoder/parse.h"

enum { MAX_TEXT = 128 };

typedef struct {
    char text[32];
} Spelling;

static Spelling name_of(Source source) {
    Spelling name;
    if (source.kind == SOURCE_BANK)
        snprintf(name.text, sizeof name.text, "c[%#x][%#x]", source.bank, source.value);
    else if (source.kind == SOURCE_IMMEDIATE)
        snprintf(name.text, sizeof name.text, "%#x", source.value);
    else if (source.kind == SOURCE_UNIFORM)
        snprintf(name.text, sizeof name.text, "UR%u", source.value);
    else if (source.value == RZ)
        snprintf(name.text, sizeof name.text, "RZ");
    else
        snprintf(name.text, sizeof name.text, "R%u", source.value);
    return name;
}
#define SOURCE(source) name_of(source).text
#define REG(number) name_of(from_register(number)).text

static bool is_volta(const Builder *builder) {
    return builder->arch->family == FAMILY_VOLTA;
}

// Before sm_70 most instructions hold only 20 bits of an immediate.
static bool is_long(const Builder *builder, Source source) {
    return !is_volta(builder) && source.kind == SOURCE_IMMEDIATE &&
           sign_extend(source.value, 20) != (int32_t)source.value;
}

Builder builder_begin(Arena *arena, const Arch *arch, const Instruction *like) {
    return (Builder){arena, arch, .guard = like ? like->guard : PT,
                     .guard_negated = like && like->guard_negated};
}

bool builder_insert_before(const Builder *builder, Edit *edit, int32_t index) {
    for (size_t i = 0; !builder->failed && i < builder->code.count; i++)
        edit_insert_before(edit, index, &builder->code.items[i]);
    return !builder->failed;
}

bool builder_replace(const Builder *builder, Edit *edit, int32_t index) {
    if (builder->failed)
        return false;
    if (!builder->code.count) {
        edit_delete(edit, index);
        return true;
    }
    Builder front = *builder;
    edit_replace(edit, index, &builder->code.items[--front.code.count]);
    return builder_insert_before(&front, edit, index);
}

void build_text(Builder *builder, const char *format, ...) {
    char text[MAX_TEXT];
    int length =
        builder->guard == PT
            ? snprintf(text, sizeof text, "%s", builder->guard_negated ? "@!PT " : "")
            : snprintf(text, sizeof text, "@%sP%u ", builder->guard_negated ? "!" : "", builder->guard);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof text - (size_t)length, format, arguments);
    va_end(arguments);
    Instruction instruction;
    Error error;
    if (parse_instruction(builder->arch, text, 0, NEW_RAW(builder->arena, Parts, 1), &instruction, NULL,
                          &error))
        VEC_PUSH(builder->arena, &builder->code, instruction);
    else
        builder->failed = true;
}

void build_move(Builder *builder, unsigned to, Source source) {
    if (source.kind == SOURCE_BANK && builder->arch->sm >= 90)
        build_text(builder, "LDC %s, %s", REG(to), SOURCE(source));
    else if (source.kind != SOURCE_IMMEDIATE)
        build_text(builder, "MOV %s, %s", REG(to), SOURCE(source));
    else if (is_volta(builder)) // the multiplier's pipe is the less busy one in the code that wants constants
        build_text(builder, "IMAD.MOV.U32 %s, RZ, RZ, %s", REG(to), SOURCE(source));
    else
        build_text(builder, "MOV32I %s, %s", REG(to), SOURCE(source));
}

void build_move_if(Builder *builder, unsigned predicate, unsigned to, Source source) {
    Builder guarded = *builder;
    guarded.guard = (uint8_t)predicate;
    guarded.guard_negated = false;
    if (is_volta(builder) && source.kind == SOURCE_REGISTER) // its test keeps the other pipe busy
        build_text(&guarded, "IMAD.MOV.U32 %s, RZ, RZ, %s", REG(to), SOURCE(source));
    else
        build_move(&guarded, to, source);
    builder->code = guarded.code;
    builder->failed = guarded.failed;
}

void build_add(Builder *builder, unsigned to, unsigned a, Source b) {
    if (is_volta(builder))
        build_text(builder, "IADD3 %s, %s, %s, RZ", REG(to), REG(a), SOURCE(b));
    else
        build_text(builder, "IADD%s %s, %s, %s", b.kind == SOURCE_IMMEDIATE ? "32I" : "", REG(to), REG(a),
                   SOURCE(b));
}

void build_multiply_add(Builder *builder, unsigned to, unsigned a, Source factor, unsigned c) {
    if (!is_volta(builder) && factor.kind == SOURCE_IMMEDIATE && !(factor.value & (factor.value - 1)))
        build_text(builder, "ISCADD %s, %s, %s, %#x", REG(to), REG(a), REG(c),
                   (unsigned)__builtin_ctz(factor.value));
    else
        build_text(builder, "%s %s, %s, %s, %s", builder->arch->family == FAMILY_MAXWELL ? "XMAD" : "IMAD",
                   REG(to), REG(a), SOURCE(factor), REG(c));
}

bool multiplies_in_full(const Arch *arch, uint32_t factor) {
    return arch->family != FAMILY_MAXWELL || !(factor & (factor - 1));
}

void build_and(Builder *builder, unsigned to, unsigned a, uint32_t mask) {
    if (is_volta(builder))
        build_text(builder, "LOP3.LUT %s, %s, %#x, RZ, 0xc0, !PT", REG(to), REG(a), mask);
    else
        build_text(builder, "LOP32I.AND %s, %s, %#x", REG(to), REG(a), mask);
}

void build_shift_left(Builder *builder, unsigned to, unsigned a, unsigned count) {
    if (is_volta(builder))
        build_text(builder, "SHF.L.U32 %s, %s, %#x, RZ", REG(to), REG(a), count);
    else
        build_text(builder, "SHL %s, %s, %#x", REG(to), REG(a), count);
}

static uint32_t extracting_selector(unsigned first, unsigned bytes, bool is_signed) {
    uint32_t selector = 0;
    for (unsigned byte = 0; byte < 4; byte++)
        selector |= (byte < bytes ? first + byte : is_signed ? 8 + first + bytes - 1 : 7) << 4 * byte;
    return selector;
}

void build_extract(Builder *builder, unsigned to, unsigned a, unsigned from, unsigned width, bool is_signed) {
    if (width == 32)
        build_move(builder, to, from_register(a));
    else if (from + width == 32 && is_volta(builder))
        build_text(builder, "SHF.R.%c32.HI %s, RZ, %#x, %s", is_signed ? 'S' : 'U', REG(to), from, REG(a));
    else if (from + width == 32)
        build_text(builder, "SHR%s %s, %s, %#x", is_signed ? "" : ".U32", REG(to), REG(a), from);
    else if (!from && !is_signed)
        build_and(builder, to, a, (uint32_t)low_mask(width));
    else if (!is_volta(builder))
        build_text(builder, "BFE%s %s, %s, %#x", is_signed ? "" : ".U32", REG(to), REG(a), width << 8 | from);
    else if (from % 8 == 0 && width % 8 == 0)
        build_permute(builder, to, a, from_immediate(extracting_selector(from / 8, width / 8, is_signed)),
                      RZ);
    else if (!from)
        build_text(builder, "SGXT %s, %s, %#x", REG(to), REG(a), width);
    else
        builder->failed = true;
}

void build_permute(Builder *builder, unsigned to, unsigned a, Source selector, unsigned b) {
    build_text(builder, "PRMT %s, %s, %s, %s", REG(to), REG(a), SOURCE(selector), REG(b));
}

void build_insert(Builder *builder, unsigned to, unsigned base, unsigned field, unsigned position,
                  unsigned bytes) {
    uint32_t selector = 0;
    for (unsigned byte = 0; byte < 4; byte++)
        selector |= (byte - position < bytes ? 4 + byte - position : byte) << 4 * byte;
    build_permute(builder, to, base, from_immediate(selector), field);
}

static bool fits_select(const Builder *builder, Source source) {
    return !is_long(builder, source) && !(source.kind == SOURCE_BANK && builder->arch->sm >= 90);
}

void build_select(Builder *builder, unsigned to, unsigned predicate, Source a, Source b) {
    // Only the second operand is flexible, so the sides swap when that helps.
    bool swapped = a.kind != SOURCE_REGISTER && (b.kind == SOURCE_REGISTER || !fits_select(builder, b));
    Source first = swapped ? b : a, second = swapped ? a : b;
    if (fits_select(builder, second)) {
        if (first.kind != SOURCE_REGISTER)
            build_move(builder, to, first);
        build_text(builder, "SEL %s, %s, %s, %sP%u", REG(to),
                   REG(first.kind == SOURCE_REGISTER ? first.value : to), SOURCE(second), swapped ? "!" : "",
                   predicate);
        return;
    }
    builder->failed |= builder->guard != PT;
    if (first.kind != SOURCE_REGISTER || first.value != to)
        build_move(builder, to, first);
    builder->guard = (uint8_t)predicate;
    builder->guard_negated = !swapped;
    build_move(builder, to, second);
    builder->guard = PT;
    builder->guard_negated = false;
}

void build_test_bits(Builder *builder, unsigned predicate, unsigned a, uint32_t mask, unsigned scratch) {
    if (is_volta(builder)) {
        build_text(builder, "LOP3.LUT P%u, RZ, %s, %#x, RZ, 0xc0, !PT", predicate, REG(a), mask);
    } else if (builder->arch->family == FAMILY_MAXWELL) {
        build_text(builder, "LOP.AND.NZ P%u, RZ, %s, %#x", predicate, REG(a), mask);
    } else {
        build_and(builder, scratch, a, mask);
        build_text(builder, "ISETP.NE.AND P%u, PT, %s, RZ, PT", predicate, REG(scratch));
    }
}

void build_test_equal(Builder *builder, unsigned predicate, unsigned a, uint32_t b) {
    uint8_t guard = builder->guard;
    bool negated = builder->guard_negated;
    builder->guard = PT;
    builder->guard_negated = false;
    build_text(builder, "ISETP.EQ.AND P%u, PT, %s, %s, %sP%c", predicate, REG(a), SOURCE(from_immediate(b)),
               negated ? "!" : "", guard == PT ? 'T' : '0' + guard);
    builder->guard = guard;
    builder->guard_negated = negated;
}

static const char *size_modifier(unsigned bytes, bool is_signed) {
    if (bytes < 4)
        return bytes == 1 ? (is_signed ? ".S8" : ".U8") : (is_signed ? ".S16" : ".U16");
    return bytes == 4 ? "" : bytes == 8 ? ".64" : ".128";
}

void build_load(Builder *builder, unsigned to, Address address, unsigned bytes, bool is_signed) {
    const char *size = size_modifier(bytes, is_signed);
    if (address.space == SPACE_CONSTANT)
        build_text(builder, "LDC%s %s, c[%#x][%s+%d]", size, REG(to), address.bank, REG(address.base),
                   address.offset);
    else
        build_text(builder, "LD%c%s %s, [%s+%d]", address.space == SPACE_SHARED ? 'S' : 'L', size, REG(to),
                   REG(address.base), address.offset);
}

void build_store(Builder *builder, Address address, unsigned from, unsigned bytes) {
    build_text(builder, "ST%c%s [%s+%d], %s", address.space == SPACE_SHARED ? 'S' : 'L',
               size_modifier(bytes, false), REG(address.base), address.offset, REG(from));
}
