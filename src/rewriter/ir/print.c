#include "rewriter/ir/print.h"

#include <ctype.h>
#include <stdio.h>

#include "decoder/print.h"
#include "rewriter/ir/evaluate.h"
#include "rewriter/ir/syntax.h"

typedef struct {
    Text *text;
    const Function *function;
    uint32_t *numbers; // of each value that has a definition
} Printer;

static void print_register(const Printer *printer, const Value *value) {
    char name[8];
    if (value->hint != NO_LOCATION && file_of(value->hint) == value->file)
        text_printf(printer->text, ":%s", location_name(value->hint, name));
    else if (value->file != FILE_GENERAL)
        text_printf(printer->text, ":%s", file_names[value->file]);
}

static void print_value(const Printer *printer, const Value *value, bool is_predicate) {
    Text *text = printer->text;
    if (value->file == FILE_IMMEDIATE && is_predicate) {
        text_puts(text, value->constant ? "true" : "false");
    } else if (value->file == FILE_IMMEDIATE) {
        text_printf(text, "0x%x", value->constant);
    } else if (value->file == FILE_BANK) {
        text_printf(text, "c[0x%x][0x%x]", value->bank, value->bank_offset);
    } else if (value->def) {
        text_printf(text, "%%%u", printer->numbers[value->id]);
    } else {
        text_puts(text, "undef");
        print_register(printer, value);
    }
}

static void print_input(const Printer *printer, const Arg *input, bool is_predicate) {
    Text *text = printer->text;
    text_puts(text, !input->negated ? "" : is_predicate ? "!" : "-");
    print_value(printer, input->value, is_predicate);
    if (input->width < 32 || input->from)
        text_printf(text, ".%c%u", input->is_signed ? 's' : 'u', input->width);
    if (input->from)
        text_printf(text, "@%u", input->from);
    if (input->shift)
        text_printf(text, " << %u", input->shift);
}

static bool is_predicate_file(RegFile file) {
    return file == FILE_PREDICATE || file == FILE_UNIFORM_PREDICATE;
}

static void print_attributes(Text *text, const Inst *inst) {
    const Memory *memory = &inst->memory;
    if (inst->op == IR_LOGIC || inst->op == IR_PREDICATE_LOGIC || inst->op == IR_PERMUTE ||
        inst->op == IR_UNPACK)
        text_printf(text, ".0x%x", inst->control);
    if (inst->op == IR_COMPARE)
        text_printf(text, ".%s", condition_names[inst->condition]);
    if (control_names(inst->op))
        text_printf(text, ".%s", control_names(inst->op)[inst->control]);
    if (is_access(inst)) {
        text_printf(text, ".%s", space_names[memory->space]);
        if (memory->space == SPACE_CONSTANT)
            text_printf(text, ".bank%u", memory->bank);
        text_printf(text, ".%c%u%s%s", memory->is_signed ? 's' : 'u', 8 * memory->bytes,
                    memory->is_weak ? "" : ".strong", memory->is_read_only ? ".read_only" : "");
    }
    text_puts(text, inst->is_signed ? ".signed" : "");
    if (inst->result_width && inst->result_width < 32)
        text_printf(text, ".low%u", inst->result_width);
}

// Parts of the address that it lacks are left out from the end.
static void print_address(const Printer *printer, const Inst *inst) {
    unsigned count = INPUT_DATA;
    while (count > 1 && inst->args[count - 1].value->file == FILE_IMMEDIATE &&
           !inst->args[count - 1].value->constant)
        count--;
    for (unsigned i = 0; i < count; i++) {
        text_puts(printer->text, i ? ", " : " [");
        print_input(printer, &inst->args[i], false);
    }
    int32_t offset = inst->memory.offset;
    text_puts(printer->text, "]");
    if (offset)
        text_printf(printer->text, " %c 0x%x", offset < 0 ? '-' : '+',
                    offset < 0 ? -(uint32_t)offset : (uint32_t)offset);
}

static void print_operation(const Printer *printer, const Inst *inst) {
    text_puts(printer->text, op_name(inst->op));
    print_attributes(printer->text, inst);
    if (is_access(inst))
        print_address(printer, inst);
    for (unsigned i = is_access(inst) ? INPUT_DATA : 0; i < inst->input_count; i++) {
        text_puts(printer->text, i ? ", " : " ");
        print_input(printer, &inst->args[i], is_predicate_input(inst, i));
    }
    if (inst->op == IR_BRANCH)
        text_printf(printer->text, " b%u", inst->target->id);
}

// Whether it needs `R4=` before it to say which register it must be in.
static bool names_its_register(const Arg *arg) {
    return arg->slot.fixed != NO_LOCATION && arg->slot.fixed != arg->value->hint;
}

static void print_operand(const Printer *printer, const Arg *arg, bool is_predicate) {
    char name[8];
    if (names_its_register(arg))
        text_printf(printer->text, "%s=", location_name(arg->slot.fixed, name));
    print_value(printer, arg->value, is_predicate);
}

static bool is_slot_of(Slot slot, const LocationRange *range, unsigned part) {
    bool is_chosen = file_of(range->first) <= FILE_PREDICATE;
    return slot.operand == range->operand && slot.part == part &&
           (is_chosen ? slot.fixed == NO_LOCATION || file_of(slot.fixed) <= FILE_PREDICATE
                      : slot.fixed == range->first + part);
}

// A result is given as an Arg too. Its value is NULL if there is none.
static Arg value_in(const Inst *inst, const NamedRange *named, unsigned part) {
    EACH_RESULT (result, inst)
        if (named->is_result && is_slot_of(result->slot, &named->range, part))
            return whole(result);
    EACH_ARG (arg, inst)
        if (!named->is_result && arg->role <= ARG_OPERAND && is_slot_of(arg->slot, &named->range, part))
            return *arg;
    return whole(NULL);
}

static void print_range(const Printer *printer, const Inst *inst, const NamedRange *named) {
    Arg first = value_in(inst, named, 0);
    bool is_bare = named->range.count == 1 && first.value && first.value->def && !names_its_register(&first);
    for (unsigned part = 0; part < named->range.count; part++) {
        Arg arg = value_in(inst, named, part);
        text_puts(printer->text, part ? ", " : is_bare ? "" : "(");
        if (arg.value)
            print_operand(printer, &arg, is_predicate_file(file_of(named->range.first)));
        else
            text_puts(printer->text, "undef");
    }
    text_puts(printer->text, is_bare ? "" : ")");
}

// Unreachable code has no values, and keeps its registers.
static void print_machine(const Printer *printer, const Inst *inst) {
    const Arch *arch = printer->function->arch;
    Instruction machine = *inst->machine;
    NamedRange ranges[2 * MAX_RANGES];
    unsigned count = 0, next = 0;
    if (inst->block->reachable) {
        machine.guard = PT;
        machine.guard_negated = false;
        count = find_named_ranges(&machine, ranges);
    }
    machine.control.reuse = machine.form && machine.form->phased ? machine.control.reuse : 0;
    char sass[MAX_INSTRUCTION_TEXT], label[16], name[8];
    snprintf(label, sizeof label, "b%u", inst->target ? inst->target->id : 0);
    size_t size = print_instruction(
        arch, &machine, &(PrintOptions){arch->word_bytes, inst->target ? label : NULL, true}, sass);
    while (sass[size - 1] == ' ') // as after +INF
        sass[--size] = '\0';
    for (const char *at = sass; *at;) {
        size_t length = 1;
        while ((isalnum((unsigned char)*at) || *at == '.') &&
               (isalnum((unsigned char)at[length]) || at[length] == '_'))
            length++;
        const char *expected = next < count ? location_name(ranges[next].range.first, name) : "";
        if (length == strlen(expected) && !strncmp(at, expected, length))
            print_range(printer, inst, &ranges[next++]);
        else
            text_append(printer->text, at, length);
        at += length;
    }
}

// The machine instruction is left out where the operation says all that it does.
static bool shows_machine(const Inst *inst) {
    if (!inst->machine || inst->op == IR_BRANCH)
        return false;
    return inst->op == IR_OPAQUE || inst->result_count > inst->output_count ||
           operand_count_of(inst) > inst->input_count ||
           (is_access(inst) && (inst->memory.space <= SPACE_GLOBAL || !inst->memory.is_weak));
}

static bool is_in_machine_text(const Inst *inst, const Arg *arg) {
    return shows_machine(inst) && arg->slot.operand != NO_OPERAND &&
           inst->machine->operands[arg->slot.operand].kind < OPERAND_CONDITION_CODE;
}

static void print_other_operands(const Printer *printer, const Inst *inst) {
    const char *separator = " with ";
    for (const Arg *arg = inst->args + inst->input_count; arg < inst->args + operand_count_of(inst); arg++) {
        // A constant with no register is a part of the machine instruction.
        bool is_encoded = !is_in_register(arg->value) && arg->slot.fixed == NO_LOCATION;
        if (is_encoded || is_in_machine_text(inst, arg))
            continue;
        text_puts(printer->text, separator);
        print_operand(printer, arg, false);
        separator = ", ";
    }
}

static void print_guard(const Printer *printer, const Inst *inst) {
    text_puts(printer->text, " if ");
    print_input(printer, inst->guard, true);
    bool keeps_any = false;
    for (unsigned i = 0; i < inst->result_count; i++)
        keeps_any |= keeps_old_value_of(inst, i);
    for (unsigned i = 0; keeps_any && i < inst->result_count; i++) {
        text_puts(printer->text, i ? ", " : " else ");
        print_value(printer, inst->olds[i].value, is_predicate_file(inst->results[i]->file));
    }
}

static void print_effects(Text *text, const Inst *inst) {
    if (inst->effects == implied_effects(inst))
        return;
    text_puts(text, inst->effects ? " effects" : " effects none");
    for (unsigned bit = 0; effect_names[bit]; bit++)
        if (inst->effects >> bit & 1)
            text_printf(text, " %s", effect_names[bit]);
}

static void print_inst(const Printer *printer, const Inst *inst) {
    Text *text = printer->text;
    text_puts(text, "    ");
    for (unsigned i = 0; i < inst->result_count; i++) {
        print_value(printer, inst->results[i], false);
        print_register(printer, inst->results[i]);
        text_puts(text, i + 1 < inst->result_count ? ", " : " = ");
    }
    if (inst->op != IR_OPAQUE)
        print_operation(printer, inst);
    if (shows_machine(inst)) {
        text_puts(text, inst->op == IR_OPAQUE ? "" : " as ");
        print_machine(printer, inst);
    }
    print_other_operands(printer, inst);
    if (inst->guard)
        print_guard(printer, inst);
    print_effects(text, inst);
    text_puts(text, "\n");
}

static void print_heading(Text *text, const BasicBlock *block) {
    text_printf(text, "b%u:", block->id);
    for (size_t i = 0; i < block->predecessors.count; i++)
        text_printf(text, "%s b%u", i ? "," : " from", block->predecessors.items[i]->id);
    if (block->loop)
        text_printf(text, " loop b%u", block->loop->id);
    if (block->loop_depth)
        text_printf(text, " depth %u", block->loop_depth);
    text_printf(text, "%s%s\n", block->is_return_site ? " return_site" : "",
                block->reachable ? "" : " unreachable");
}

void print_function(Text *text, const Function *function) {
    Arena *scratch = arena_child(function->arena);
    Printer printer = {text, function, NEW(scratch, uint32_t, function->value_count)};
    uint32_t count = 0;
    EACH_BLOCK_OF (block, function->blocks)
        EACH_INST (inst, block)
            EACH_RESULT (result, inst)
                printer.numbers[result->id] = count++;
    EACH_BLOCK_OF (block, function->blocks) {
        print_heading(text, block);
        EACH_INST (inst, block)
            print_inst(&printer, inst);
    }
    arena_free(scratch);
}
