#include "program/assembler/editable.h"

#include <inttypes.h>
#include <stdio.h>

#include "program/transfer.h"

enum { INSTRUCTION_COLUMN = 44 };

Labels number_labels(Arena *arena, const Kernel *kernel) {
    int32_t *numbers = NEW(arena, int32_t, kernel->code.count + 1), next = 0;
    VEC_EACH (instruction, &kernel->code)
        if (instruction->target != NO_TARGET)
            numbers[instruction->target] = 1;
    VEC_EACH (table, &kernel->jump_tables)
        VEC_EACH (target, &table->targets)
            numbers[*target] = 1;
    for (size_t i = 0; i <= kernel->code.count; i++)
        numbers[i] = numbers[i] ? next++ : -1;
    return (Labels){kernel, numbers};
}

size_t print_editable(const Arch *arch, const Instruction *instruction, const char *label,
                      char text[static MAX_INSTRUCTION_TEXT]) {
    if (instruction->form) {
        size_t length =
            print_instruction(arch, instruction, &(PrintOptions){.label = label, .show_hidden = true}, text);
        if (transfer_of(instruction) == TRANSFER_TABLE && !strcmp(text + length - 4, " 0x0"))
            text[length -= 4] = 0; // it counts from the section's start, like every BRX that is lifted
        return length;
    }
    Word word = instruction->word;
    return (size_t)(arch->bundle_bytes
                        ? snprintf(text, MAX_INSTRUCTION_TEXT, "UNKNOWN 0x%016" PRIx64, word.low)
                        : snprintf(text, MAX_INSTRUCTION_TEXT, "UNKNOWN 0x%016" PRIx64 "%016" PRIx64,
                                   word.high, word.low));
}

size_t print_labelled(const Labels *labels, int32_t index, char text[static MAX_INSTRUCTION_TEXT]) {
    const Instruction *instruction = &labels->kernel->code.items[index];
    char label[16];
    if (instruction->target != NO_TARGET)
        snprintf(label, sizeof label, "L%d", labels->numbers[instruction->target]);
    return print_editable(labels->kernel->arch, instruction, instruction->target == NO_TARGET ? NULL : label,
                          text);
}

void append_control(Text *text, const Arch *arch, Control control) {
    if (arch->family < FAMILY_MAXWELL) {
        text_printf(text, "[k=0x%02x]", control.kepler);
        return;
    }
    text_printf(text, "[s=%u%s", control.stall, control.no_yield ? "" : " y");
    if (control.write_barrier != NO_BARRIER)
        text_printf(text, " wr=%u", control.write_barrier);
    if (control.read_barrier != NO_BARRIER)
        text_printf(text, " rd=%u", control.read_barrier);
    for (unsigned barrier = 0; barrier < SCOREBOARD_BARRIERS; barrier++)
        if (control.wait_mask >> barrier & 1)
            text_printf(text, "%s%u", control.wait_mask & low_mask(barrier) ? "," : " wait=", barrier);
    text_puts(text, "]");
}

void append_jump_table(Text *text, const Labels *labels, const JumpTable *table) {
    text_puts(text, ".targets");
    VEC_EACH (target, &table->targets)
        text_printf(text, "%s L%d", target == table->targets.items ? "" : ",", labels->numbers[*target]);
    text_puts(text, "\n");
}

static void append_instruction(Text *text, const Labels *labels, int32_t index) {
    const Instruction *instruction = &labels->kernel->code.items[index];
    size_t start = text->size;
    if (instruction->origin != NO_ORIGIN)
        text_printf(text, "    /*%04x*/ ", instruction->origin);
    append_control(text, labels->kernel->arch, instruction->control);
    char line[MAX_INSTRUCTION_TEXT];
    print_labelled(labels, index, line);
    int blanks = MAX(INSTRUCTION_COLUMN - (int)(text->size - start), 1);
    text_printf(text, "%*s%s;%s\n", blanks, "", line,
                instruction->marks & INSTRUCTION_PINNED ? " // pinned" : "");
}

void list_editable(Arena *scratch, const Kernel *kernel, Text *text) {
    const Resources *resources = &kernel->resources;
    text_printf(text, ".registers %u\n.frame %u\n.shared %u\n", resources->registers, resources->frame_bytes,
                resources->shared_bytes);
    Labels labels = number_labels(scratch, kernel);
    size_t table = 0;
    for (int32_t i = 0; i <= (int32_t)kernel->code.count; i++) {
        if (labels.numbers[i] >= 0)
            text_printf(text, "L%d:\n", labels.numbers[i]);
        if (i < (int32_t)kernel->code.count)
            append_instruction(text, &labels, i);
        if (table < kernel->jump_tables.count && kernel->jump_tables.items[table].branch == i)
            append_jump_table(text, &labels, &kernel->jump_tables.items[table++]);
    }
}
