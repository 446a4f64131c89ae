#include "program/assembler/assemble.h"

#include <ctype.h>
#include <stdlib.h>

#include "decoder/section.h"
#include "encoder/parse.h"
#include "isa/bundle.h"
#include "program/assembler/editable.h"
#include "program/assembler/reconcile.h"
#include "program/read.h"
#include "program/transfer.h"

enum { MAX_RESOURCE_BYTES = 1 << 24 };

typedef struct {
    const char *name;
    size_t length;
    int32_t index;
    const Statement *statement;
} Label;

typedef struct {
    Arena *arena;
    const Kernel *original;
    Kernel *kernel;
    VEC(Label) labels;  // sorted by name
    int32_t *new_index; // by original instruction: its first statement's, or -1
    size_t count;
    Error *error;
} Assembler;

static int compare_labels(const void *first, const void *second) {
    const Label *a = first, *b = second;
    return a->length != b->length ? (a->length < b->length ? -1 : 1) : memcmp(a->name, b->name, a->length);
}

static const Label *find_label(const Assembler *assembler, const char *name, size_t length) {
    if (!assembler->labels.count)
        return NULL;
    return bsearch(&(Label){.name = name, .length = length}, assembler->labels.items, assembler->labels.count,
                   sizeof(Label), compare_labels);
}

static int32_t original_index(const Assembler *assembler, uint32_t offset) {
    return section_index_at(assembler->original->arch, &assembler->original->code, offset);
}

static bool collect_labels(Assembler *assembler, const Statement *statements, size_t count) {
    for (const Statement *statement = statements; statement < statements + count; statement++) {
        int32_t index = (int32_t)assembler->count, old = original_index(assembler, statement->origin);
        if (statement->kind == STATEMENT_LABEL)
            VEC_PUSH(assembler->arena, &assembler->labels,
                     (Label){statement->text, strlen(statement->text), index, statement});
        if (old >= 0 && assembler->new_index[old] < 0)
            assembler->new_index[old] = index;
        if ((assembler->count += statement->kind == STATEMENT_INSTRUCTION) > MAX_KERNEL_INSTRUCTIONS)
            return SOURCE_FAIL(assembler->error, statement, statement->text,
                               "more than the limit of %d instructions", MAX_KERNEL_INSTRUCTIONS);
    }
    if (assembler->labels.count)
        qsort(assembler->labels.items, assembler->labels.count, sizeof(Label), compare_labels);
    for (size_t i = 1; i < assembler->labels.count; i++) {
        const Label *a = &assembler->labels.items[i - 1], *b = a + 1;
        const Statement *later = MAX(a->statement, b->statement);
        if (!compare_labels(a, b))
            return SOURCE_FAIL(assembler->error, later, later->text, "the label %s is defined twice",
                               later->text);
    }
    return true;
}

// The last operand that is a label, and where it stands in the text.
static const Label *find_label_use(const Assembler *assembler, const char *text, const char **use) {
    const Label *found = NULL;
    const char *cursor = text + (*text == '@' ? strcspn(text, " \t") : 0);
    cursor += strspn(cursor, " \t");
    for (cursor += identifier_length(cursor); *cursor; cursor++) {
        size_t length = strchr(" \t,", cursor[-1]) ? identifier_length(cursor) : 0;
        const Label *label = length ? find_label(assembler, cursor, length) : NULL;
        if (label) {
            found = label;
            *use = cursor;
        }
    }
    return found;
}

static bool says_the_same(const Arch *arch, const Statement *statement, const Instruction *old,
                          const Label *label) {
    if ((label != NULL) != (old->target != NO_TARGET))
        return false;
    char text[MAX_INSTRUCTION_TEXT];
    print_editable(arch, old, label ? "L" : NULL, text);
    return same_but_for_blanks(text, statement->text);
}

// A number names an original offset where the text has origins, and otherwise a new one.
static int32_t resolve_address(const Assembler *assembler, uint32_t address) {
    const Arch *arch = assembler->kernel->arch;
    int32_t old = original_index(assembler, address);
    if (old >= 0 && assembler->new_index[old] >= 0)
        return assembler->new_index[old];
    size_t index = address / arch->word_bytes;
    if (arch->bundle_bytes)
        index -= ((size_t)address + arch->bundle_bytes - 1) / arch->bundle_bytes;
    bool valid =
        !assembler->original->code.count && address % arch->word_bytes == 0 && index <= assembler->count;
    return valid ? (int32_t)index : NO_TARGET;
}

static bool resolve_target(Assembler *assembler, const Statement *statement, const char *use,
                           Instruction *instruction) {
    int index = address_operand(instruction);
    const Operand *operand = index < 0 ? NULL : &instruction->operands[index];
    Transfer transfer = transfer_of(instruction);
    bool is_target = operand && operand->kind == OPERAND_TARGET;
    bool counts_from_start = transfer == TRANSFER_TABLE || transfer == TRANSFER_RETURN;
    if (use && (counts_from_start || !(is_target || moved_immediate(instruction))))
        return SOURCE_FAIL(assembler->error, statement, use, "only branches, calls and moves take a label");
    if (is_target && counts_from_start)
        own_parts(instruction, NEW_RAW(assembler->arena, Parts, 1))->operands[index].value = 0;
    else if (is_target && !use &&
             (instruction->target = resolve_address(assembler, operand->value)) == NO_TARGET)
        return SOURCE_FAIL(assembler->error, statement, statement->text,
                           "no instruction is at 0x%x; use a label", operand->value);
    return true;
}

// The statement with `stand_in` for the label at `use`.
static Statement without_label(Assembler *assembler, const Statement *statement, const Label *label,
                               const char *use, const char *stand_in) {
    Statement copy = *statement;
    if (label)
        copy.text = arena_printf(assembler->arena, "%.*s%-*s%s", (int)(use - statement->text),
                                 statement->text, (int)label->length, stand_in, use + label->length);
    return copy;
}

static bool parse_statement(Assembler *assembler, const Statement *statement, Instruction *instruction) {
    for (const char *at = statement->text; *at; at++)
        if (!isascii(*at))
            return SOURCE_FAIL(assembler->error, statement, at,
                               "a character that is not ASCII, perhaps a non-breaking space or a long dash");
    size_t column = 0;
    Error cause;
    if (!parse_instruction(assembler->kernel->arch, statement->text, 0, NEW_RAW(assembler->arena, Parts, 1),
                           instruction, &column, &cause))
        return SOURCE_FAIL(assembler->error, statement, statement->text + column, "%s", cause.message);
    instruction->origin = NO_ORIGIN;
    instruction->target = NO_TARGET;
    instruction->marks = INSTRUCTION_EDITED;
    return true;
}

// A BRX adds its register to the start of the section, whatever distance the text gives or leaves out.
static bool parse_table_branch(Assembler *assembler, Statement statement, Instruction *instruction) {
    size_t length = strlen(statement.text), word = length;
    while (word && !strchr(" \t", statement.text[word - 1]))
        word--;
    length = strchr("-0123456789", statement.text[word]) ? word : length;
    statement.text = arena_printf(assembler->arena, "%.*s -0x%x", (int)length, statement.text,
                                  assembler->kernel->arch->word_bytes);
    return parse_statement(assembler, &statement, instruction);
}

static bool apply_control(Assembler *assembler, const Statement *statement, Instruction *instruction) {
    Control control = statement->has_control ? statement->control : CONTROL_NONE;
    bool is_kepler = assembler->kernel->arch->family < FAMILY_MAXWELL;
    control.no_yield &= !is_kepler;
    if (is_kepler ? control_pack(control) != control_pack(CONTROL_NONE) : control.kepler != 0)
        return SOURCE_FAIL(assembler->error, statement, statement->text,
                           "the control code does not suit sm_%d", assembler->kernel->arch->sm);
    control.reuse = instruction->control.reuse;
    instruction->control = control;
    instruction->marks |= statement->has_control ? 0 : INSTRUCTION_EDITED;
    return true;
}

static bool assemble_instruction(Assembler *assembler, const Statement *statement, Instruction *instruction) {
    const char *use = NULL;
    const Label *label = find_label_use(assembler, statement->text, &use);
    int32_t old_index = original_index(assembler, statement->origin);
    const Instruction *old = old_index < 0 ? NULL : &assembler->original->code.items[old_index];
    Statement neutral = without_label(assembler, statement, label, use, "L");
    if (old && says_the_same(assembler->kernel->arch, &neutral, old, label)) {
        *instruction = *old;
    } else if (old && old->marks & INSTRUCTION_PINNED) {
        return SOURCE_FAIL(
            assembler->error, statement, statement->text,
            "this instruction is pinned by an attribute, a relocation or a call, and cannot change");
    } else {
        Statement numeric = without_label(assembler, statement, label, use, "0x0");
        if (!parse_statement(assembler, &numeric, instruction) ||
            (transfer_of(instruction) == TRANSFER_TABLE &&
             !parse_table_branch(assembler, numeric, instruction)) ||
            !resolve_target(assembler, statement, use, instruction))
            return false;
        instruction->origin = old ? old->origin : NO_ORIGIN;
    }
    if (label)
        instruction->target = label->index;
    return apply_control(assembler, statement, instruction);
}

// A table stays where it is in its constant bank. In new code, tables follow each other from the bank's
// start.
static bool place_table(Assembler *assembler, const Statement *statement, JumpTable *table) {
    const Kernel *original = assembler->original, *kernel = assembler->kernel;
    if (!original->code.count) {
        const JumpTable *last =
            kernel->jump_tables.count ? &kernel->jump_tables.items[kernel->jump_tables.count - 1] : NULL;
        table->bank = COMPILER_BANK;
        table->offset = last ? last->offset + 4 * (uint32_t)last->targets.count : 0;
        return true;
    }
    VEC_EACH (old, &original->jump_tables)
        if (assembler->new_index[old->branch] == table->branch &&
            old->targets.count == table->targets.count) {
            table->bank = old->bank;
            table->offset = old->offset;
            return true;
        }
    return SOURCE_FAIL(assembler->error, statement, statement->text,
                       "a jump table cannot be added or resized");
}

static bool assemble_table(Assembler *assembler, const Statement *statement, const char *names) {
    Kernel *kernel = assembler->kernel;
    JumpTable table = {.branch = (int32_t)kernel->code.count - 1};
    if (table.branch < 0 || transfer_of(&kernel->code.items[table.branch]) != TRANSFER_TABLE ||
        statement[-1].kind != STATEMENT_INSTRUCTION)
        return SOURCE_FAIL(assembler->error, statement, statement->text, ".targets must follow a BRX");
    do {
        const Label *label = find_label(assembler, names, identifier_length(names));
        if (!label)
            return SOURCE_FAIL(assembler->error, statement, names, "expected a label that is defined");
        VEC_PUSH(assembler->arena, &table.targets, label->index);
        names += label->length + strspn(names + label->length, " \t,");
    } while (*names);
    if (!place_table(assembler, statement, &table))
        return false;
    VEC_PUSH(assembler->arena, &kernel->jump_tables, table);
    return true;
}

static bool assemble_directive(Assembler *assembler, const Statement *statement) {
    Resources *resources = &assembler->kernel->resources;
    const struct {
        const char *name;
        uint32_t *value, most;
    } settings[] = {{".registers", &resources->registers, assembler->kernel->arch->max_registers},
                    {".frame", &resources->frame_bytes, MAX_RESOURCE_BYTES},
                    {".shared", &resources->shared_bytes, MAX_RESOURCE_BYTES}};
    const char *arguments = directive_arguments(statement, ".targets");
    if (arguments)
        return assemble_table(assembler, statement, arguments);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *cursor = arguments = directive_arguments(statement, settings[i].name);
        uint32_t most = MAX(settings[i].most, *settings[i].value);
        if (!arguments)
            continue;
        if (!source_number(statement, &cursor, settings[i].value, assembler->error))
            return false;
        return (!*cursor && *settings[i].value <= most) ||
               SOURCE_FAIL(assembler->error, statement, arguments, "expected one number up to %u", most);
    }
    return SOURCE_FAIL(assembler->error, statement, statement->text, "unknown directive");
}

bool kernel_assemble(Arena *arena, const Kernel *original, const Statement *statements, size_t count,
                     Assembly *assembly, Error *error) {
    Kernel *kernel = &assembly->kernel;
    *kernel = (Kernel){.arena = arena,
                       .arch = original->arch,
                       .function = original->function,
                       .resources = original->resources};
    Assembler assembler = {.arena = arena, .original = original, .kernel = kernel, .error = error};
    assembler.new_index =
        memset(NEW_RAW(arena, int32_t, original->code.count), -1, original->code.count * sizeof(int32_t));
    if (!collect_labels(&assembler, statements, count))
        return false;
    kernel->code = (Instructions){NEW_RAW(arena, Instruction, assembler.count), 0, assembler.count};
    assembly->sources = NEW(arena, const Statement *, assembler.count);
    for (const Statement *statement = statements; statement < statements + count; statement++) {
        if (statement->kind == STATEMENT_DIRECTIVE && !assemble_directive(&assembler, statement))
            return false;
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        assembly->sources[kernel->code.count] = statement;
        if (!assemble_instruction(&assembler, statement, &kernel->code.items[kernel->code.count++]))
            return false;
    }
    assembly->changed = reconcile_with_original(kernel, original, assembler.new_index);
    return true;
}
