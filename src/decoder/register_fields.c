#include "decoder/register_fields.h"

#include "base/bytes.h"

// The bits that a row fixes or reads, and those that it does so with more than once.
typedef struct {
    Word once, twice;
    bool computes; // a rule reads bits that it does not name
} Claims;

static void claim(Claims *claims, const Field *field) {
    claims->computes |= field && field->compute;
    for (unsigned i = 0; field && i < field->part_count; i++) {
        Word bits = {0};
        word_set_bits(&bits, field->parts[i].start, field->parts[i].length, UINT64_MAX);
        claims->twice.low |= claims->once.low & bits.low;
        claims->twice.high |= claims->once.high & bits.high;
        claims->once.low |= bits.low;
        claims->once.high |= bits.high;
    }
}

static void claim_operand(Claims *claims, const OperandForm *form) {
    const Field *fields[] = {&form->main.field,  form->negate,     form->absolute,
                             form->invert,       form->bank,       form->base,
                             form->uniform_base, form->descriptor, form->shown};
    const Choice *choices[] = {form->width, form->uniform_width, form->suffixes[0], form->suffixes[1]};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        claim(claims, fields[i]);
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        claim(claims, choices[i] ? &choices[i]->field : NULL);
}

static Claims claims_of(const Form *form) {
    Claims claims = {.once = form->mask};
    for (unsigned i = 0; i < form->modifier_count; i++)
        claim(&claims, &form->modifiers[i]->field);
    claims.computes = false; // a modifier's rule may ask of a register only whether it is RZ
    claim(&claims, form->guard);
    for (unsigned i = 0; i < MAX_CONDITIONS; i++)
        claim(&claims, form->valid[i]);
    for (unsigned i = 0; i < form->operand_count; i++)
        claim_operand(&claims, form->operands[i]);
    return claims;
}

// A bit at the start of each.
static Word starts_in_row(const Arch *arch, const Form *form) {
    Claims claims = claims_of(form);
    Word starts = {0};
    for (unsigned i = 0; !claims.computes && i < form->operand_count; i++) {
        const Field *field = register_field(form->operands[i]);
        if (field && field->is_simple && !field->constant && field->mask == arch->table->zero_register &&
            !word_bits(claims.twice, field->parts[0].start, field->length))
            word_set_bits(&starts, field->parts[0].start, 1, 1);
    }
    return starts;
}

static unsigned plain_reuse_flags(const Form *form) {
    Claims claims = claims_of(form);
    return claims.computes ? 0 : form->reuse_mask & ~word_bits(claims.once, REUSE_START, 4);
}

RegisterFields find_register_fields(const Arch *arch, uint32_t key) {
    const IsaTable *table = arch->table;
    RegisterFields fields = {.is_known = true, .reuse_flags = UINT8_MAX};
    Word common = {UINT64_MAX, UINT64_MAX};
    bool has_row = false;
    for (uint32_t i = table->key_starts[key]; i < table->key_starts[key + 1]; i++) {
        const Form *form = &table->forms[table->key_candidates[i]];
        if (!form_exists_on(form, arch->sm))
            continue;
        Word starts = starts_in_row(arch, form);
        common = (Word){common.low & starts.low, common.high & starts.high};
        fields.reuse_flags &= plain_reuse_flags(form);
        has_row = true;
    }
    // The key chose the rows, so none of its own bits may change.
    Claims of_key = {0};
    claim(&of_key, &table->key);
    unsigned length = (unsigned)__builtin_popcount(table->zero_register);
    for (unsigned start = 0; has_row && start + length <= 128; start++)
        if (word_bits(common, start, 1) && !word_bits(of_key.once, start, length) &&
            fields.count < MAX_REGISTER_FIELDS) {
            fields.starts[fields.count] = (uint8_t)start;
            fields.masks[fields.count++] = table->zero_register;
        }
    return fields;
}
