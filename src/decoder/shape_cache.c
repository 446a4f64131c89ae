#include "decoder/shape_cache.h"

#include "base/random.h"
#include "decoder/decode.h"
#include "decoder/section.h"
#include "isa/memo.h"

// A search gives up after this many slots, so that colliding words cannot make it slow.
enum { MAX_PROBES = 16 };
// Few shapes are in the processor's near caches, so this many words are looked up together.
enum { BATCH = 32, CACHE_LINE = 64 };
// What the usual shape takes, with the memo that follows it.
enum { SHAPE_LINES = 5 };
// A tuple with a shared memo can run into RZ from the last few registers, so those stay part of a shape.
enum { WIDEST_TUPLE = PADDED_ACCESSES };
enum { NO_FIELD = MAX_REGISTER_FIELDS, MEMO_BYTES = sizeof(Memo) + PADDED_ACCESSES * sizeof(Access) };

typedef struct Shape {
    Word word;
    // By field. The width is 0 where the register is not accessed.
    uint8_t operand_of_field[MAX_REGISTER_FIELDS], widths[MAX_REGISTER_FIELDS], odd_bits[MAX_REGISTER_FIELDS];
    uint8_t field_of_access[PADDED_ACCESSES];
    bool accesses_field; // otherwise its words need no memos of their own
    bool has_target;
    Instruction instruction; // at offset 0, and with no memo if its words cannot share one
    uint16_t modifiers[MAX_MODIFIERS];
    Operand operands[];
} Shape;

// What is taken out of a word to leave its shape: by field, with a zero for NO_FIELD.
typedef uint8_t Registers[MAX_REGISTER_FIELDS + 1];

// Of the control code, decoding depends only on the reuse bits that mean something else than reuse, and where
// one is set, on the yield flag.
static inline uint64_t without_control(const RegisterFields *fields, uint64_t high) {
    enum { SHIFT = CONTROL_START - 64 };
    Control control = control_unpack((uint32_t)(high >> SHIFT));
    uint8_t others = control.reuse & ~(fields->reuse_flags & -control.no_yield);
    uint64_t kept = control_pack((Control){.no_yield = control.no_yield & (others != 0), .reuse = others});
    return (high & ~(low_mask(21) << SHIFT)) | kept << SHIFT;
}

static inline Word take_shape(const Arch *arch, const RegisterFields *fields, Word word,
                              Registers registers) {
    unsigned highest = arch->table->zero_register - WIDEST_TUPLE;
    uint64_t halves[] = {word.low, word.high}, taken[] = {0, 0};
    for (unsigned i = 0; i < MAX_REGISTER_FIELDS; i++) {
        unsigned half = fields->starts[i] / 64, shift = fields->starts[i] % 64;
        uint64_t number = halves[half] >> shift & fields->masks[i];
        number &= -(uint64_t)(number <= highest);
        taken[half] |= number << shift;
        registers[i] = (uint8_t)number;
    }
    registers[NO_FIELD] = 0;
    return (Word){word.low ^ taken[0], without_control(fields, word.high ^ taken[1])};
}

static inline uint32_t first_slot(const ShapeCache *cache, Word word) {
    return (uint32_t)hash_mix(word.low + word.high * UINT64_C(0x9e3779b97f4a7c15)) &
           (2 * cache->capacity - 1);
}

// Whether a return leaves the section depends on the function, and so does what a literal is.
static bool is_same_everywhere(const Instruction *instruction) {
    bool is_same = instruction->opcode != OP_RET;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        is_same &= operand->kind != OPERAND_CONSTANT || operand->bank != COMPILER_BANK;
    }
    return is_same;
}

static void locate_field(Shape *shape, unsigned number, unsigned start) {
    const Instruction *instruction = &shape->instruction;
    unsigned operand = 0;
    for (const Field *field; !(field = register_field(instruction->form->operands[operand])) ||
                             !field->length || field->parts[0].start != start;)
        operand++;
    shape->operand_of_field[number] = (uint8_t)operand;
    const Memo *memo = instruction->memo;
    for (unsigned i = 0; memo && i < memo->read_count + memo->write_count; i++) {
        if (memo->accesses[i].operand != operand || memo->accesses[i].location >= LOCATION_UNIFORM)
            continue;
        shape->accesses_field = true;
        shape->field_of_access[i] = (uint8_t)number;
        shape->widths[number] = instruction->operands[operand].width;
        shape->odd_bits[number] = (uint8_t)odd_tuple_bits(shape->widths[number]);
    }
}

__attribute__((noinline)) static Shape *new_shape(ShapeCache *cache, const RegisterFields *fields,
                                                  Word word) {
    Parts parts;
    Instruction decoded;
    decode_instruction(cache->arch, word, 0, &parts, &decoded);
    size_t operand_bytes = MAX(decoded.operand_count, PADDED_OPERANDS) * sizeof(Operand);
    Shape *shape = arena_alloc_raw(&cache->arena, 1, sizeof *shape + operand_bytes);
    memset(shape, 0, offsetof(Shape, instruction));
    memset(shape->field_of_access, NO_FIELD, sizeof shape->field_of_access);
    shape->word = word;
    cache->count++;
    shape->instruction = decoded;
    shape->instruction.modifiers = memcpy(shape->modifiers, parts.modifiers, sizeof parts.modifiers);
    shape->instruction.operands = memcpy(shape->operands, parts.operands, operand_bytes);
    if (!decoded.form)
        return shape;
    if (is_same_everywhere(&shape->instruction)) {
        const Memo *memo = memo_build(&cache->arena, &shape->instruction);
        if (memo->read_count + memo->write_count > PADDED_ACCESSES)
            shape->instruction.memo = NULL;
    }
    for (unsigned i = 0; i < shape->instruction.operand_count; i++)
        shape->has_target |= shape->instruction.operands[i].kind == OPERAND_TARGET;
    for (unsigned i = 0; i < fields->count; i++)
        locate_field(shape, i, fields->starts[i]);
    return shape;
}

// A word on its way to being decoded.
typedef struct {
    SectionWord from;
    Word shape;
    const RegisterFields *fields;
    uint32_t slot;
    Registers registers;
} Lookup;

static inline void begin_lookup(ShapeCache *cache, Lookup *lookup) {
    const Arch *arch = cache->arch;
    uint32_t key = (uint32_t)field_read(&arch->table->key, lookup->from.word, arch->sm);
    if (!cache->fields[key].is_known)
        cache->fields[key] = find_register_fields(arch, key);
    lookup->fields = &cache->fields[key];
    lookup->shape = take_shape(arch, lookup->fields, lookup->from.word, lookup->registers);
    lookup->slot = first_slot(cache, lookup->shape);
    __builtin_prefetch(&cache->slots[lookup->slot]);
}

static inline void prefetch(const void *start, unsigned lines) {
    for (size_t line = 0; start && line < lines; line++)
        __builtin_prefetch((const char *)start + line * CACHE_LINE);
}

// NULL for a word that has to be decoded on its own.
static inline const Shape *finish_lookup(ShapeCache *cache, const Lookup *lookup) {
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        Shape **slot = &cache->slots[(lookup->slot + probe) & (2 * cache->capacity - 1)];
        if (!*slot && cache->count == cache->capacity)
            return NULL;
        if (!*slot)
            *slot = new_shape(cache, lookup->fields, lookup->shape);
        if ((*slot)->word.low == lookup->shape.low && (*slot)->word.high == lookup->shape.high)
            return (*slot)->instruction.form ? *slot : NULL;
    }
    return NULL;
}

static inline Memo *adapt_memo(Arena *arena, const Shape *shape, const Registers registers) {
    Memo *general = shape->instruction.memo, *memo = arena_alloc_raw(arena, 1, MEMO_BYTES);
    memcpy(memo, general, MEMO_BYTES);
    unsigned end = general->register_end, odd = 0;
    for (unsigned i = 0; i < MAX_REGISTER_FIELDS; i++) {
        end = MAX(end, (registers[i] + shape->widths[i]) & -(unsigned)(shape->widths[i] != 0));
        odd |= registers[i] & shape->odd_bits[i];
    }
    for (unsigned i = 0; i < PADDED_ACCESSES; i++)
        memo->accesses[i].location = general->accesses[i].location + registers[shape->field_of_access[i]];
    __builtin_prefetch(general->operation);
    memo->has_shape = true;
    memo->shape = general;
    memo->register_end = (uint16_t)end;
    memo->has_odd_tuple = general->has_odd_tuple | (odd != 0);
    return memo;
}

static inline Operand *copy_operands(Arena *arena, const Shape *shape) {
    unsigned count = shape->instruction.operand_count;
    Operand *operands = NEW_RAW(arena, Operand, MAX(count, PADDED_OPERANDS));
    // Two copies of a fixed size, which may overlap, are quicker than a call.
    memcpy(operands, shape->operands, PADDED_OPERANDS * sizeof *operands);
    unsigned rest = MAX(count, PADDED_OPERANDS) - PADDED_OPERANDS;
    memcpy(operands + rest, shape->operands + rest, PADDED_OPERANDS * sizeof *operands);
    return operands;
}

static inline void fill_in(Arena *arena, Arena *operand_arena, const Shape *shape, const Lookup *lookup,
                           Instruction *instruction) {
    *instruction = shape->instruction;
    Operand *operands = copy_operands(operand_arena, shape);
    instruction->operands = operands;
    for (unsigned i = 0; i < MAX_REGISTER_FIELDS; i++)
        operands[shape->operand_of_field[i]].reg += lookup->registers[i];
    if (shape->accesses_field)
        instruction->memo = adapt_memo(arena, shape, lookup->registers);
    if (shape->has_target)
        for (unsigned i = 0; i < shape->instruction.operand_count; i++)
            if (operands[i].kind == OPERAND_TARGET)
                operands[i].value += lookup->from.offset;
}

static void start_afresh(ShapeCache *cache, const Arch *arch) {
    cache->arch = NULL; // in case memory runs out
    arena_free(&cache->arena);
    cache->fields = NEW(&cache->arena, RegisterFields, (size_t)1 << arch->table->key.length);
    cache->slots = NEW(&cache->arena, Shape *, 2 * cache->capacity);
    cache->count = 0;
    cache->arch = arch;
}

size_t decode_section_cached(Arena *arena, ShapeCache *cache, const Arch *arch, Bytes code,
                             Instructions *instructions) {
    cache->arena.out_of_memory = arena->out_of_memory;
    if (cache->arch != arch || cache->count == cache->capacity)
        start_afresh(cache, arch);
    size_t word_count = code.size / arch->word_bytes, unknown = 0;
    Arena *operand_arena = arena_child(arena); // so that the memos, which are read more, lie together
    Instruction *items = NEW_RAW(arena, Instruction, word_count), *instruction = items;
    for (uint32_t offset = 0, count = BATCH; count == BATCH;) {
        Lookup lookups[BATCH];
        for (count = 0; count < BATCH && next_word(arch, code, &offset, &lookups[count].from); count++)
            begin_lookup(cache, &lookups[count]);
        for (uint32_t i = 0; i < count; i++)
            prefetch(cache->slots[lookups[i].slot], SHAPE_LINES);
        for (const Lookup *lookup = lookups; lookup < lookups + count; lookup++, instruction++) {
            const Shape *shape = finish_lookup(cache, lookup);
            if (shape)
                fill_in(arena, operand_arena, shape, lookup, instruction);
            else
                unknown += !decode_instruction(arch, lookup->from.word, lookup->from.offset,
                                               NEW_RAW(arena, Parts, 1), instruction);
            instruction->word = lookup->from.word;
            place_instruction(arch, &lookup->from, instruction);
        }
    }
    *instructions = (Instructions){items, (size_t)(instruction - items), word_count};
    return unknown;
}

static bool says_the_same(const Instruction *a, const Instruction *b) {
    return a->form == b->form && a->guard == b->guard && a->guard_negated == b->guard_negated &&
           !memcmp(a->modifiers, b->modifiers, MAX_MODIFIERS * sizeof *a->modifiers) &&
           !memcmp(a->operands, b->operands, a->operand_count * sizeof *a->operands);
}

bool adopt_shape(const Kernel *kernel, Instruction *instruction) {
    if (!kernel->shapes || !may_share_memo(instruction))
        return false;
    Lookup lookup = {.from.word = instruction->word};
    begin_lookup(kernel->shapes, &lookup);
    const Shape *shape = finish_lookup(kernel->shapes, &lookup);
    if (!shape)
        return false;
    Instruction decoded;
    fill_in(kernel->arena, kernel->arena, shape, &lookup, &decoded);
    if (!says_the_same(&decoded, instruction))
        return false;
    instruction->memo = decoded.memo;
    instruction->modifiers = decoded.modifiers;
    instruction->operands = decoded.operands;
    return true;
}
