#include "decoder/word_cache.h"

#include "decoder/decode.h"
#include "decoder/section.h"
#include "isa/bundle.h"
#include "isa/memo.h"

// How many words ahead the entries are fetched, as few are in the processor's near caches.
enum { LOOKAHEAD = 6 };
// A search gives up after this many slots, so that colliding words cannot make it slow.
enum { MAX_PROBES = 16 };

// The bits that decoding depends on. Of the control code, those are the yield and reuse flags.
static Word word_key(Word word) {
    uint64_t control = low_mask(REUSE_START - CONTROL_START) << (CONTROL_START - 64);
    uint64_t yield = UINT64_C(1) << (CONTROL_START + 4 - 64);
    return (Word){word.low, word.high & (~control | yield)};
}

static uint32_t hash_of(Word key) {
    uint64_t mixed = (key.low ^ key.low >> 29) * UINT64_C(0x9e3779b97f4a7c15) + key.high;
    return (uint32_t)((mixed ^ mixed >> 31) * UINT64_C(0xd6e8feb86659fd93) >> 32);
}

static uint32_t slot_mask(const WordCache *cache) {
    return 2 * cache->capacity - 1;
}

// The word's slot, or a free one for it, or NULL.
static WordSlot *find_slot(const WordCache *cache, Word key, uint32_t hash) {
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        WordSlot *slot = &cache->slots[(hash + probe) & slot_mask(cache)];
        if (!slot->entry)
            return slot;
        const Word *held = &cache->entries[slot->entry - 1].word;
        if (slot->tag == hash && held->low == key.low && held->high == key.high)
            return slot;
    }
    return NULL;
}

// What a branch means depends on where it is, and what a literal is on the kernel.
static bool is_same_everywhere(const Instruction *instruction) {
    bool is_same = instruction->form && instruction->form->unit != UNIT_FLOW;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        is_same &= (operand->kind != OPERAND_TARGET) &
                   ((operand->kind != OPERAND_CONSTANT) | (operand->bank != COMPILER_BANK));
    }
    return is_same;
}

static bool decode_cached(WordCache *cache, const SectionWord *from, uint32_t hash,
                          Instruction *instruction) {
    Word key = word_key(from->word);
    WordSlot *slot = find_slot(cache, key, hash);
    bool is_known = true;
    if (slot && slot->entry) {
        const Instruction *entry = &cache->entries[slot->entry - 1];
        __builtin_prefetch(entry->memo);
        *instruction = *entry;
        instruction->word = from->word;
    } else {
        is_known = decode_instruction(cache->arch, from->word, from->offset, instruction);
        if (slot && cache->count < cache->capacity && is_same_everywhere(instruction)) {
            memo_build(&cache->arena, instruction);
            cache->entries[cache->count] = *instruction;
            cache->entries[cache->count].word = key;
            *slot = (WordSlot){hash, ++cache->count};
        }
    }
    place_instruction(cache->arch, from, instruction);
    return is_known;
}

static void start_afresh(WordCache *cache, const Arch *arch) {
    if (!cache->arch) {
        cache->slots = NEW_RAW(&cache->arena, WordSlot, 2 * cache->capacity);
        cache->entries = NEW_RAW(&cache->arena, Instruction, cache->capacity);
        cache->before_memos = arena_mark(&cache->arena);
    }
    arena_rewind(&cache->arena, cache->before_memos);
    memset(cache->slots, 0, 2 * cache->capacity * sizeof(WordSlot));
    cache->count = 0;
    cache->arch = arch;
}

size_t decode_section_cached(Arena *arena, WordCache *cache, const Arch *arch, Bytes code,
                             Instructions *instructions) {
    cache->arena.out_of_memory = arena->out_of_memory;
    if (cache->arch != arch || cache->count == cache->capacity)
        start_afresh(cache, arch);
    size_t word_count = code.size / arch->word_bytes, count = 0, unknown = 0;
    Instruction *items = NEW_RAW(arena, Instruction, word_count);
    ArenaMark mark = arena_mark(arena);
    SectionWord *words = NEW_RAW(arena, SectionWord, word_count);
    uint32_t *hashes = NEW(arena, uint32_t, word_count + LOOKAHEAD);
    for (uint32_t offset = 0; next_word(arch, code, &offset, words + count); count++) {
        hashes[count] = hash_of(word_key(words[count].word));
        __builtin_prefetch(&cache->slots[hashes[count] & slot_mask(cache)]);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t ahead = cache->slots[hashes[i + LOOKAHEAD] & slot_mask(cache)].entry;
        for (size_t line = 0; line < sizeof(Instruction); line += 64)
            __builtin_prefetch((const char *)(cache->entries + ahead - !!ahead) + line);
        unknown += !decode_cached(cache, words + i, hashes[i], items + i);
        const Memo *behind = i >= LOOKAHEAD ? items[i - LOOKAHEAD].memo : NULL;
        if (behind) {
            __builtin_prefetch(behind->operation);
            __builtin_prefetch((const char *)behind->operation + 64);
            __builtin_prefetch(behind->timing);
            __builtin_prefetch((const char *)behind->timing + 64);
        }
    }
    arena_rewind(arena, mark);
    *instructions = (Instructions){items, count, word_count};
    return unknown;
}
