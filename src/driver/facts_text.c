#include "driver/facts_text.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "base/vec.h"
#include "validator/emulator/extent.h"

static const char *const subject_names[] = {"param", "param", "blockDim.", "gridDim."};

static bool skip(const char **text, const char *word) {
    bool is_there = !strncmp(*text, word, strlen(word));
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static bool scan_number(const char **text, uint64_t least, uint64_t most, uint64_t *number) {
    return scan_unsigned(text, most, number) && *number >= least;
}

static bool scan_subject(const char **text, LaunchFact *fact) {
    uint64_t index, offset = 0;
    for (fact->subject = OF_BLOCK; fact->subject <= OF_GRID; fact->subject++)
        if (skip(text, subject_names[fact->subject])) {
            fact->index = (uint16_t)(**text - 'x');
            *text += fact->index < 3;
            return fact->index < 3;
        }
    if (!skip(text, subject_names[OF_PARAMETER]) || !scan_number(text, 1, UINT16_MAX, &index))
        return false;
    fact->subject = skip(text, "+") ? OF_PARAMETER_WORD : OF_PARAMETER;
    if (fact->subject == OF_PARAMETER_WORD && !scan_number(text, 0, UINT16_MAX, &offset))
        return false;
    fact->index = (uint16_t)(index - 1);
    fact->offset = (uint16_t)offset;
    return offset % 4 == 0;
}

static bool scan_value(const char **text, LaunchFact *fact) {
    uint64_t number = 0;
    bool is_extent = fact->subject >= OF_BLOCK, is_negative = false, is_valid;
    fact->is_multiple = !is_extent && skip(text, "%");
    if (fact->is_multiple) {
        is_valid = scan_number(text, 2, 1U << 31, &number) && !(number & (number - 1)) && skip(text, "=0");
    } else {
        is_negative = !is_extent && skip(text, "=-");
        uint64_t most = fact->subject == OF_BLOCK  ? MAX_BLOCK_THREADS
                        : fact->subject == OF_GRID ? INT32_MAX
                        : is_negative              ? 1ULL << 63
                                                   : UINT64_MAX;
        is_valid = (is_negative || skip(text, "=")) && scan_number(text, is_extent, most, &number);
    }
    fact->value = (int64_t)(is_negative ? -number : number);
    return is_valid;
}

static bool add_fact(Facts *facts, LaunchFact fact) {
    size_t place = 0;
    while (place < facts->count &&
           memcmp(&facts->items[place], &fact, offsetof(LaunchFact, is_multiple)) != 0)
        place++;
    if (place == MAX_FACTS)
        return false;
    facts->items[place] = fact;
    facts->count += place == facts->count;
    return true;
}

const char *parse_facts(const char *text, Facts *facts) {
    do {
        LaunchFact fact = {0};
        if (!scan_subject(&text, &fact) || !scan_value(&text, &fact) || (*text && *text != ','))
            return "facts such as param3=512, param4+8=-1, param1%16=0, blockDim.x=128 or gridDim.y=1, "
                   "joined by commas";
        if (!add_fact(facts, fact))
            return "at most 32 facts";
    } while (skip(&text, ","));
    return NULL;
}

const char *facts_text(Arena *arena, const Facts *facts) {
    Text text = {.arena = arena};
    for (const LaunchFact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        text_printf(&text, "%s%s", text.size ? "," : "", subject_names[fact->subject]);
        if (fact->subject >= OF_BLOCK)
            text_printf(&text, "%c", 'x' + fact->index);
        else
            text_printf(&text, "%u", fact->index + 1);
        if (fact->subject == OF_PARAMETER_WORD)
            text_printf(&text, "+%u", fact->offset);
        text_printf(&text, fact->is_multiple ? "%%%" PRId64 "=0" : "=%" PRId64, fact->value);
    }
    return text_string(&text);
}
