#include "support/random_kernel.h"

#include "base/bytes.h"
#include "base/random.h"
#include "base/text.h"
#include "support/random_kernel_phrases.h"
#include "validator/emulator/emulator.h"

enum { FIRST_DATA = 8, DATA_REGISTERS = 16, FRAME_BYTES = 64, TABLE_PARAMETER = 16, MAX_DEPTH = 3 };

typedef struct {
    Text text;
    Random random;
    const Arch *arch;
    bool volta;
    uint32_t parameters; // their offset in the constant bank
    unsigned topics;     // a mask
    unsigned registers;  // how many data registers it uses: few make long chains
    bool frame_is_read_only, has_call;
    bool needs_scope; // the mnemonic being written must end in .SYS
    unsigned labels, last_register;
    const char *last_guard;
} Generator;

static unsigned pick(Generator *generator, unsigned bound) {
    return random_below(&generator->random, bound);
}

static unsigned pick_register(Generator *generator, unsigned width) {
    return FIRST_DATA + width * pick(generator, generator->registers / width);
}

static void expand_placeholder(Generator *generator, char letter) {
    static const char *const guards[] = {"@P0", "@!P0", "@P1", "@!P1", "@P2"};
    Text *text = &generator->text;
    bool generic = generator->arch->family < FAMILY_MAXWELL;
    if (letter >= '0' && letter <= '9') {
        unsigned kind = (letter - '0' + 9) % 10, step = 1U << kind % 5, end = kind < 5 ? 64 : 32;
        text_printf(text, "0x%x", step * pick(generator, end / step));
    } else if (letter == 'r' || letter == 'w' || letter == 'q') {
        text_printf(text, "R%u", pick_register(generator, letter == 'r' ? 1 : letter == 'w' ? 2 : 4));
    } else if (letter == 'd' || letter == 'D') {
        generator->last_register = letter == 'd' ? pick_register(generator, 1) : generator->last_register;
        text_printf(text, "R%u", generator->last_register);
    } else if (letter == 'g' || letter == 'G') {
        if (letter == 'g')
            generator->last_guard = pick(generator, 5) ? "" : guards[pick(generator, COUNT_OF(guards))];
        text_puts(text, generator->last_guard);
    } else if (letter == 'n' || letter == 'N') {
        generator->labels += letter == 'n';
        text_printf(text, "label%u", generator->labels);
    } else if (letter == 'p') {
        text_printf(text, "P%u", pick(generator, 3));
    } else if (letter == 'i' || letter == 'x') {
        text_printf(text, "0x%x", (uint32_t)random_next(&generator->random) >> (letter == 'x' ? 16 : 0));
    } else if (letter == 'c') {
        text_printf(text, "0x%x",
                    generator->parameters + TABLE_PARAMETER + 4 * pick(generator, FRAME_BYTES / 4));
    } else if (strchr("LSYZ", letter)) {
        text_printf(text, "%s%s.E", strchr("LY", letter) ? "LD" : "ST",
                    generic || strchr("YZ", letter) ? "" : "G");
        generator->needs_scope = generator->volta && generator->arch->sm < 80;
    } else if (generator->arch->sm >= 90) {
        text_puts(text, letter == 'M' ? "desc[UR4]" : ".64");
    }
}

// From an opening brace or a bar to the next bar or closing brace of the same choice.
static const char *next_alternative(const char *phrase) {
    for (int depth = 0; *++phrase && (depth || (*phrase != '|' && *phrase != '}'));)
        depth += (*phrase == '{') - (*phrase == '}');
    return phrase;
}

static void expand(Generator *generator, const char *phrase) {
    for (; *phrase && *phrase != '|' && *phrase != '}'; phrase++) {
        if (*phrase == '%') {
            expand_placeholder(generator, *++phrase);
        } else if (*phrase == '{') {
            const char *chosen = phrase;
            for (unsigned count = 1; *phrase != '}'; phrase = next_alternative(phrase))
                chosen = pick(generator, count++) ? chosen : phrase;
            expand(generator, chosen + 1);
        } else if (*phrase == ' ' && generator->needs_scope) {
            text_puts(&generator->text, ".SYS ");
            generator->needs_scope = false;
        } else {
            text_append(&generator->text, phrase, 1);
        }
    }
}

// The format is filled in first, so a placeholder's % is doubled.
#define SAY(generator, ...) expand(generator, arena_printf((generator)->text.arena, __VA_ARGS__))

static void add_phrase(Generator *generator) {
    const Phrase *chosen = NULL;
    unsigned topic, count = 0;
    do
        topic = pick(generator, TOPICS);
    while (!(generator->topics >> topic & 1));
    for (const Phrase *phrase = kernel_phrases; phrase->text; phrase++)
        if (phrase->topic == topic && phrase->families >> generator->arch->family & 1 &&
            !pick(generator, ++count))
            chosen = phrase;
    size_t start = generator->text.size;
    SAY(generator, "%s\n", chosen ? chosen->text : "NOP");
    if (generator->frame_is_read_only && strstr(generator->text.data + start, "STL"))
        generator->text.data[generator->text.size = start] = 0;
}

static void add_statements(Generator *generator, unsigned count, unsigned depth);

static void open_divergence(Generator *generator, unsigned label, unsigned depth) {
    if (generator->volta)
        SAY(generator, "BSSY B%u, joined%u\n", depth, label);
    else
        SAY(generator, "SSY joined%u\n", label);
}

static void close_divergence(Generator *generator, unsigned label, unsigned depth) {
    if (generator->volta)
        SAY(generator, "join%u: BSYNC B%u\n", label, depth);
    else if (generator->arch->family == FAMILY_MAXWELL)
        SAY(generator, "join%u: SYNC\n", label);
    else
        SAY(generator, "join%u: {NOP.S|MOV.S %%r, %%r%s}\n", label,
            generator->topics >> TOPIC_SLOTS & 1 ? "|LDL.S %r, [R1+%3]" : "");
    SAY(generator, "joined%u:\n", label);
}

static void add_branch(Generator *generator, unsigned depth) {
    unsigned label = generator->labels++;
    open_divergence(generator, label, depth);
    SAY(generator, "@{|!}%%p BRA else%u\n", label);
    add_statements(generator, 1 + pick(generator, 5), depth + 1);
    SAY(generator, "{|BRA join%u\n}else%u:\n", label, label);
    add_statements(generator, pick(generator, 4), depth + 1);
    close_divergence(generator, label, depth);
}

static void add_loop(Generator *generator, unsigned depth) {
    unsigned label = generator->labels++, counter = FIRST_DATA + DATA_REGISTERS + depth;
    SAY(generator,
        generator->volta ? "LOP3.LUT R%u, %%r, 0x3, RZ, {0xc0|0xcc}, !PT\n"
                         : "LOP.{AND|PASS_B} R%u, %%r, 0x3\n",
        counter);
    open_divergence(generator, label, depth);
    SAY(generator, "loop%u:\n", label);
    add_statements(generator, 2 + pick(generator, 6), depth + 1);
    SAY(generator, generator->volta ? "IADD3 R%u, R%u, -0x1, RZ\n" : "IADD32I R%u, R%u, -0x1\n", counter,
        counter);
    SAY(generator, "ISETP.GT.AND P4, PT, R%u, RZ, PT; @P4 BRA loop%u\n", counter, label);
    close_divergence(generator, label, depth);
}

static void add_call(Generator *generator) {
    unsigned label = generator->labels++;
    generator->has_call = true;
    if (generator->volta)
        SAY(generator, "MOV R28, back%u; CALL.REL.NOINC subroutine\nback%u:\n", label, label);
    else
        SAY(generator, "CAL subroutine\n");
}

static void add_statements(Generator *generator, unsigned count, unsigned depth) {
    while (count--) {
        unsigned kind = depth < MAX_DEPTH ? pick(generator, 48) : UINT32_MAX;
        if (kind < 3)
            add_branch(generator, depth);
        else if (kind < 5)
            add_loop(generator, depth);
        else if (kind == 5 && !pick(generator, 2))
            add_call(generator);
        else if (kind == 6 && !depth)
            SAY(generator, "SHFL.BFLY PT, %%r, %%r, 0x1, 0x1f\n");
        else
            add_phrase(generator);
    }
}

static void add_addresses(Generator *generator) {
    static const char *const coordinates[] = {"SR_TID.Y", "SR_CTAID.X", "SR_CTAID.Y"};
    SAY(generator, "S2R R0, SR_TID.X\n");
    for (unsigned i = 0; i < COUNT_OF(coordinates); i++)
        SAY(generator, "S2R R6, %s; %s R0, R6, R0, 0x%x\n", coordinates[i],
            generator->volta ? "LEA" : "ISCADD", 10 + 5 * i);
    if (generator->arch->sm >= 90)
        SAY(generator, "ULDC.64 UR4, c[0x0][0x208]\n");
    for (unsigned i = 0; i < 2; i++) {
        unsigned low = 4 - 2 * i, at = generator->parameters + 8 * i;
        if (generator->volta)
            SAY(generator, "LDC.64 R%u, c[0x0][0x%x]; IMAD.WIDE.U32 R%u, R0, 0x80, R%u\n", low, at, low, low);
        else
            SAY(generator, "ISCADD R%u.CC, R0, c[0x0][0x%x], 0x7; IADD.X R%u, RZ, c[0x0][0x%x]\n", low, at,
                low + 1, at + 4);
    }
}

// From data, from literals or from the third parameter, as a table would be.
static void fill_frame(Generator *generator) {
    unsigned source = pick(generator, 4);
    for (unsigned offset = 0; offset < FRAME_BYTES; offset += 4) {
        if (source == 0)
            SAY(generator, "%s R6, %%i\n", generator->volta ? "MOV" : "MOV32I");
        else if (source == 1)
            SAY(generator, "MOV R6, c[0x0][0x%x]\n", generator->parameters + TABLE_PARAMETER + offset);
        SAY(generator, "STL [R1+0x%x], %s\n", offset, source < 2 ? "R6" : "%r");
    }
    generator->frame_is_read_only = source < 2 && pick(generator, 3);
}

static void add_prologue(Generator *generator) {
    bool has_frame = generator->topics & (1 << TOPIC_SLOTS | 1 << TOPIC_INDEXED);
    SAY(generator, ".parameters 8 8 %d\n.frame %d\nMOV R1, c[0x0][0x%x]\n", FRAME_BYTES,
        has_frame ? FRAME_BYTES : 0, generator->arch->stack_constant);
    if (has_frame)
        SAY(generator, generator->volta ? "IADD3 R1, R1, -0x%x, RZ\n" : "IADD32I R1, R1, -0x%x\n",
            FRAME_BYTES);
    add_addresses(generator);
    for (unsigned i = 0; i < generator->registers; i++)
        SAY(generator, "%%L{||||.U16|.U8|.S8} R%u, %%M[R2%%A+0x%x]\n", FIRST_DATA + i, 64 + 4 * i);
    for (unsigned i = 0; i < 3; i++)
        SAY(generator, "ISETP.LT.AND P%u, PT, R%u, R%u, PT\n", i, FIRST_DATA + i, FIRST_DATA + i + 1);
    SAY(generator, "MOV R6, RZ; MOV R7, RZ\n");
    if (has_frame)
        fill_frame(generator);
}

static void add_epilogue(Generator *generator) {
    for (unsigned i = 0; i < generator->registers; i++)
        if (!i || pick(generator, 4))
            SAY(generator, "%%S{|||.U16|.U8} %%M[R4%%A+0x%x], R%u\n", 64 + 4 * i, FIRST_DATA + i);
    SAY(generator, "EXIT\n");
    if (!generator->has_call)
        return;
    SAY(generator, "subroutine:\n");
    add_statements(generator, 1 + pick(generator, 6), MAX_DEPTH);
    SAY(generator, generator->volta ? "MOV R29, RZ; RET.REL.NODEC R28 0x0\n" : "RET\n");
}

const char *random_kernel(Arena *arena, int sm, uint64_t seed) {
    Generator generator = {.text = {.arena = arena}, .random = {hash_mix(seed)}, .arch = arch_find(sm)};
    generator.volta = generator.arch->family == FAMILY_VOLTA;
    generator.parameters = emulator_parameter_base(generator.arch, &(CubinFunction){0});
    generator.topics = 1 << TOPIC_PACK | pick(&generator, 1 << TOPICS);
    generator.registers = DATA_REGISTERS >> pick(&generator, 3);
    add_prologue(&generator);
    add_statements(&generator, 4 + pick(&generator, 28), 0);
    add_epilogue(&generator);
    return text_string(&generator.text);
}
