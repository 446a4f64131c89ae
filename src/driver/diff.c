#include "driver/diff.h"

#include "base/random.h"
#include "base/text.h"
#include "decoder/print.h"
#include "program/read.h"
#include "validator/edits/diff.h"

enum { CONTEXT_LINES = 2 };

typedef struct {
    char sign;
    uint32_t origin;
    const char *text;
} Line;

typedef VEC(Line) Lines;

// Targets keep their original offsets, so that a branch does not differ because code moved.
static const char *text_of(Arena *arena, const Kernel *kernel, size_t index) {
    Instruction instruction = kernel->code.items[index];
    PrintOptions options = {0};
    if (instruction.origin == NO_ORIGIN && instruction.target != NO_TARGET) {
        uint32_t place = (size_t)instruction.target < kernel->code.count
                             ? kernel->code.items[instruction.target].origin
                             : NO_ORIGIN;
        options.label = place == NO_ORIGIN ? "(new code)" : arena_printf(arena, "0x%x", place);
    }
    instruction.control.reuse = 0;
    char text[MAX_INSTRUCTION_TEXT];
    return arena_copy(arena, text, print_instruction(kernel->arch, &instruction, &options, text) + 1);
}

// Two lines are the same when they have one origin and one text.
static uint64_t *line_keys(Arena *arena, const Kernel *kernel, const char **texts) {
    uint64_t *keys = NEW_RAW(arena, uint64_t, kernel->code.count);
    for (size_t i = 0; i < kernel->code.count; i++) {
        texts[i] = text_of(arena, kernel, i);
        keys[i] = kernel->code.items[i].origin;
        for (const char *at = texts[i]; *at; at++)
            keys[i] = hash_mix(keys[i]) + (uint8_t)*at;
    }
    return keys;
}

static Lines align(Arena *arena, const Kernel *old, const Kernel *new) {
    int32_t old_count = (int32_t)old->code.count, new_count = (int32_t) new->code.count;
    int32_t *matches = NEW(arena, int32_t, new_count);
    const char **texts = NEW(arena, const char *, new_count),
               **old_texts = NEW(arena, const char *, old_count);
    diff_match(arena, line_keys(arena, new, texts), new_count, line_keys(arena, old, old_texts), old_count,
               matches);
    Lines lines = {0};
    for (int32_t i = 0, next_old = 0, next_new = 0; i <= new_count; i++) {
        if (i < new_count && matches[i] == UNMATCHED)
            continue;
        for (; next_old < (i < new_count ? matches[i] : old_count); next_old++)
            VEC_PUSH(arena, &lines, (Line){'-', old->code.items[next_old].origin, old_texts[next_old]});
        for (; next_new <= i && next_new < new_count; next_new++)
            VEC_PUSH(arena, &lines,
                     (Line){next_new < i ? '+' : ' ', new->code.items[next_new].origin, texts[next_new]});
        next_old++;
    }
    return lines;
}

static bool is_near_change(const Lines *lines, size_t index) {
    for (size_t i = index - MIN(index, CONTEXT_LINES); i <= index + CONTEXT_LINES && i < lines->count; i++)
        if (lines->items[i].sign != ' ')
            return true;
    return false;
}

const char *kernel_diff(Arena *arena, const Kernel *rewritten) {
    Kernel original;
    Error error;
    if (!kernel_read(arena, rewritten->arch, rewritten->function, &original, &error))
        return NULL;
    Lines lines = align(arena, &original, rewritten);
    Text text = {.arena = arena};
    for (size_t i = 0, last_shown = 0; i < lines.count; i++) {
        const Line *line = &lines.items[i];
        if (!is_near_change(&lines, i))
            continue;
        if (text.size && last_shown + 1 != i)
            text_puts(&text, "...\n");
        last_shown = i;
        text_printf(&text, "%c %-9s %s;\n", line->sign,
                    line->origin == NO_ORIGIN ? "" : arena_printf(arena, "/*%04x*/", line->origin),
                    line->text);
    }
    return text_string(&text);
}
