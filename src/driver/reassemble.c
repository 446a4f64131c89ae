#include "driver/reassemble.h"

#include "decoder/section.h"
#include "driver/edit_listing.h"
#include "program/assembler/assemble.h"
#include "program/layout.h"
#include "program/read.h"
#include "program/transfer.h"
#include "rewriter/codegen/schedule/control.h"
#include "validator/hazards/check.h"

enum { BLOCK_BARRIERS = 16 };

// A heading and the statements under it. Where the text has no heading, its first statement stands in.
typedef struct {
    const Statement *heading, *first, *end;
} Passage;

typedef struct {
    Arena *arena, *cubin_arena, *scratch;
    const Binary *binary;
    bool keep_controls;
    Reassembly *result;
    bool *entries_seen;
    Cubin cubin;
    const Statement **headings; // by function, once the text has given it
    FunctionUpdate *updates;
    size_t next_function;
    Error *error;
} Assembling;

// Takes the next passage off the front of `rest`.
static Passage next_passage(Passage *rest, const char *directive) {
    Passage passage = {rest->first, rest->first + (directive_arguments(rest->first, directive) != NULL),
                       NULL};
    for (passage.end = passage.first;
         passage.end < rest->end && !directive_arguments(passage.end, directive);)
        passage.end++;
    rest->first = passage.end;
    return passage;
}

static bool fail_at(Assembling *job, const Statement *statement) {
    Error cause = *job->error;
    return SOURCE_FAIL(job->error, statement, statement->text, "%s", cause.message);
}

static bool same_statement(const Statement *a, const Statement *b) {
    return a->kind == b->kind && same_but_for_blanks(a->text, b->text) &&
           !memcmp(&a->control, &b->control, sizeof a->control);
}

static bool expect_unedited(Assembling *job, Passage body, const CubinFunction *function,
                            const char *reason) {
    Text text = {.arena = job->scratch};
    list_unlifted(job->scratch, arch_find(job->cubin.sm), function, &text);
    Statements original;
    if (!source_read(job->scratch, (Bytes){(const uint8_t *)text.data, text.size}, &original, job->error))
        return false;
    size_t count = (size_t)(body.end - body.first), same = 0;
    while (same < MIN(count, original.count) && same_statement(&body.first[same], &original.items[same]))
        same++;
    const Statement *culprit = same < count ? &body.first[same] : body.end - 1;
    return same == MAX(count, original.count) ||
           SOURCE_FAIL(job->error, culprit, culprit->text, "this function cannot be edited: %s", reason);
}

static bool keeps_pinned_instructions(Assembling *job, const Kernel *original, const Kernel *kernel) {
    bool *kept = NEW(job->scratch, bool, original->code.count);
    VEC_EACH (instruction, &kernel->code)
        if (instruction->origin != NO_ORIGIN)
            kept[section_index_at(kernel->arch, &original->code, instruction->origin)] = true;
    VEC_EACH (instruction, &original->code)
        if (instruction->marks & INSTRUCTION_PINNED && !kept[instruction - original->code.items] &&
            !holds_return_address(instruction))
            return refuse_instruction(instruction, "is pinned, so its line must stay, with its offset",
                                      job->error);
    return true;
}

static bool returns_follow_calls(Assembling *job, const Assembly *assembly) {
    const Instructions *code = &assembly->kernel.code;
    VEC_EACH (instruction, code) {
        const Statement *source = assembly->sources[instruction - code->items];
        if (holds_return_address(instruction) &&
            (!instruction->target || !is_call(&code->items[instruction->target - 1])))
            return SOURCE_FAIL(job->error, source, source->text,
                               "a return address's label must directly follow a call");
    }
    return true;
}

static bool runs_past_end(const Kernel *kernel) {
    const Instruction *last = &kernel->code.items[kernel->code.count - 1];
    return !ends_block(last) || is_conditional(last);
}

static bool check_flow(Assembling *job, const Kernel *original, const Kernel *kernel, Cfg *cfg) {
    if (!keeps_pinned_instructions(job, original, kernel) ||
        !cfg_build(job->scratch, kernel, cfg, job->error))
        return false;
    bool leaves = cfg->blocks.items[cfg->blocks.count - 1].reachable && runs_past_end(kernel) &&
                  !runs_past_end(original);
    VEC_EACH (instruction, &kernel->code)
        leaves |= instruction->target == (int32_t)kernel->code.count && ends_block(instruction);
    return !leaves || FAIL(job->error, SASSFIX_BAD_INPUT, "control runs past the end of this function");
}

// A barrier whose number is in a register may be any of them.
static uint32_t barriers_used(const Kernel *kernel) {
    uint32_t count = 0;
    VEC_EACH (instruction, &kernel->code) {
        const Operand *number = &instruction->operands[0];
        if (instruction->opcode == OP_BAR)
            count = MAX(count, number->kind == OPERAND_INTEGER ? number->value + 1 : BLOCK_BARRIERS);
    }
    return MIN(count, BLOCK_BARRIERS);
}

static bool raise_resources(Assembling *job, const Kernel *original, Kernel *kernel) {
    Resources *resources = &kernel->resources;
    resources->registers = MAX(resources->registers, kernel_register_count(kernel));
    if (resources->registers > MAX(kernel->arch->max_registers, original->resources.registers))
        return FAIL(job->error, SASSFIX_BAD_INPUT, "this function needs %u registers, and sm_%d allows %u",
                    resources->registers, kernel->arch->sm, kernel->arch->max_registers);
    uint32_t barriers = barriers_used(kernel);
    if (barriers <= MAX(resources->barriers, barriers_used(original)))
        return true;
    resources->barriers = barriers;
    return kernel->function->is_kernel ||
           FAIL(job->error, SASSFIX_BAD_INPUT,
                "only a kernel can take more barriers, not a function that it calls");
}

static bool finish_function(Assembling *job, const Statement *heading, const Kernel *original,
                            Assembly *assembly, FunctionUpdate *update) {
    Kernel *kernel = &assembly->kernel;
    size_t statement_count = kernel->code.count;
    Cfg cfg;
    if (!raise_resources(job, original, kernel) || !check_flow(job, original, kernel, &cfg) ||
        (!job->keep_controls && !control_rebuild(job->scratch, kernel, &cfg, job->error)))
        return false;
    Hazards hazards = hazard_check(job->scratch, kernel, &cfg);
    VEC_EACH (hazard, &hazards) {
        Position position =
            (kernel->code.count == statement_count ? assembly->sources[hazard->index] : heading)->position;
        VEC_PUSH(job->arena, &job->result->hazards,
                 arena_printf(job->arena, "%u:%u: %s", position.line, position.column, hazard->message));
    }
    job->result->changed++;
    return kernel_layout(job->cubin_arena, kernel, update, job->error);
}

// Texts list functions in order, and names may repeat, so the search goes on from the last one found.
static bool find_function(Assembling *job, const Statement *heading, size_t *index) {
    const char *name = directive_arguments(heading, ".function");
    size_t count = job->cubin.functions.count;
    if (!name && count != 1)
        return SOURCE_FAIL(job->error, heading, heading->text, "expected .function NAME");
    bool given_before = false;
    for (size_t step = 0; step < count; step++) {
        *index = (job->next_function + step) % count;
        bool matches =
            !name ||
            same_but_for_blanks(name, text_printable(job->scratch, job->cubin.functions.items[*index].name));
        if (matches && !job->headings[*index]) {
            job->next_function = *index + 1;
            job->headings[*index] = heading;
            return true;
        }
        given_before |= matches;
    }
    return SOURCE_FAIL(job->error, heading, name ? name : heading->text,
                       given_before ? "this function was given before" : "the cubin has no such function");
}

static bool assemble_function(Assembling *job, Passage body) {
    size_t index;
    if (!find_function(job, body.heading, &index))
        return false;
    job->result->functions++;
    const CubinFunction *function = &job->cubin.functions.items[index];
    Kernel original;
    Error refusal;
    if (!lift_for_editing(job->scratch, arch_find(job->cubin.sm), function, &original, &refusal))
        return expect_unedited(job, body, function, refusal.message);
    Assembly assembly;
    if (!kernel_assemble(job->scratch, &original, body.first, (size_t)(body.end - body.first), &assembly,
                         job->error) ||
        !returns_follow_calls(job, &assembly))
        return false;
    return !assembly.changed ||
           finish_function(job, body.heading, &original, &assembly, &job->updates[index]) ||
           fail_at(job, body.heading);
}

// Lifting the result shows whether return addresses and jump tables still match their calls and branches.
static bool lifts_again(Assembling *job, Bytes image) {
    Cubin written;
    if (!binary_reopen(job->cubin_arena, job->binary, image, &written, job->error))
        return false;
    for (size_t i = 0; i < written.functions.count; i++) {
        Kernel kernel;
        if (job->updates[i].code.size &&
            !lift_for_editing(job->scratch, arch_find(written.sm), &written.functions.items[i], &kernel,
                              job->error)) {
            error_add_context(job->error, "in the assembled code");
            return fail_at(job, job->headings[i]);
        }
        arena_free(job->scratch);
    }
    return true;
}

static bool find_entry(Assembling *job, const Statement *heading, uint32_t *entry) {
    const Container *container = &job->binary->container;
    const char *cursor = directive_arguments(heading, ".cubin");
    *entry = 0;
    if (!cursor && container->entries.count != 1)
        return SOURCE_FAIL(job->error, heading, heading->text, "expected .cubin NUMBER");
    if (cursor && !source_number(heading, &cursor, entry, job->error))
        return false;
    if (*entry >= container->entries.count || !binary_supports(job->binary, *entry))
        return SOURCE_FAIL(job->error, heading, heading->text,
                           "the file has no supported cubin with this number");
    const char *architecture = arena_printf(job->scratch, "sm_%d", container->entries.items[*entry].sm);
    if (cursor && *cursor && strcmp(cursor, architecture) != 0)
        return SOURCE_FAIL(job->error, heading, cursor, "in the file, this cubin is for %s", architecture);
    if (job->entries_seen[*entry])
        return SOURCE_FAIL(job->error, heading, heading->text, "this cubin was given before");
    return job->entries_seen[*entry] = true;
}

static bool assemble_cubin(Assembling *job, Passage passage) {
    uint32_t entry;
    if (!find_entry(job, passage.heading, &entry))
        return false;
    if (!binary_load(job->cubin_arena, job->binary, entry, &job->cubin, job->error))
        return fail_at(job, passage.heading);
    job->headings = NEW(job->cubin_arena, const Statement *, job->cubin.functions.count);
    job->updates = NEW(job->cubin_arena, FunctionUpdate, job->cubin.functions.count);
    job->next_function = 0;
    size_t changed_before = job->result->changed;
    for (; passage.first < passage.end; arena_free(job->scratch))
        if (!assemble_function(job, next_passage(&passage, ".function")))
            return false;
    if (job->result->changed == changed_before || job->result->hazards.count)
        return true;
    Bytes image;
    if (!cubin_write(job->cubin_arena, &job->cubin, job->updates, &image, job->error))
        return fail_at(job, passage.heading);
    return lifts_again(job, image) &&
           (binary_replace(job->cubin_arena, job->binary, entry, image, job->error) ||
            fail_at(job, passage.heading));
}

bool reassemble(Arena *arena, const Binary *binary, Bytes text, bool keep_controls, Reassembly *result,
                Error *error) {
    *result = (Reassembly){0};
    Statements statements;
    if (!source_read(arena, text, &statements, error))
        return false;
    if (!statements.count)
        return FAIL(error, SASSFIX_BAD_INPUT, "1:1: the text holds no statement");
    Assembling job = {.arena = arena,
                      .cubin_arena = arena_child(arena),
                      .scratch = arena_child(arena),
                      .binary = binary,
                      .keep_controls = keep_controls,
                      .result = result,
                      .entries_seen = NEW(arena, bool, binary->container.entries.count),
                      .error = error};
    for (Passage rest = {NULL, statements.items, statements.items + statements.count}; rest.first < rest.end;
         arena_free(job.cubin_arena))
        if (!assemble_cubin(&job, next_passage(&rest, ".cubin")))
            return false;
    return result->hazards.count || binary_write(arena, binary, &result->image, error);
}
