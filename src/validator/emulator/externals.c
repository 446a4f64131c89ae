#include "validator/emulator/externals.h"

#include <stdio.h>

#include "base/random.h"
#include "validator/emulator/divergence.h"
#include "validator/emulator/spaces.h"

enum { FIRST_ARGUMENT = 4, MAX_STRING_BYTES = 1024, MAX_OUTPUT_BYTES = 1 << 20, MAX_OPTIONS = 6 };

static uint64_t argument(const Machine *m, unsigned lane, unsigned first_word) {
    const WarpRegisters *registers = &m->warp->registers;
    return (uint64_t)registers->registers[FIRST_ARGUMENT + first_word + 1][lane] << 32 |
           registers->registers[FIRST_ARGUMENT + first_word][lane];
}

static const char *read_string(Machine *m, unsigned lane, uint64_t address,
                               char text[static MAX_STRING_BYTES]) {
    size_t length = 0;
    for (; address && length < MAX_STRING_BYTES - 1; length++) {
        space_read(m, SPACE_GENERIC, lane, address + length, text + length, 1);
        if (!text[length])
            break;
    }
    text[length] = '\0';
    return text;
}

static uint64_t next_value(Machine *m, unsigned lane, uint64_t *arguments, unsigned size) {
    uint64_t value = 0;
    *arguments = align_up(*arguments, size) + size;
    space_read(m, SPACE_GENERIC, lane, *arguments - size, &value, size);
    return value;
}

// Flags, width and precision, with each * replaced by its argument. They are left out when they are large.
static const char *read_options(Machine *m, unsigned lane, const char *format, size_t count,
                                uint64_t *arguments, char text[static MAX_STRING_BYTES]) {
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        char *end = text + MIN(length, (size_t)MAX_OPTIONS);
        length += format[i] == '*' ? sprintf(end, "%d", (int32_t)next_value(m, lane, arguments, 4))
                                   : sprintf(end, "%c", format[i]);
    }
    return count && length <= MAX_OPTIONS ? text : "";
}

// Prints the conversion after a %, and returns where the format goes on.
static const char *print_conversion(Machine *m, unsigned lane, const char *format, uint64_t *arguments) {
    size_t options = strspn(format, "#0- +.*123456789"), lengths = strspn(format + options, "hlzjt");
    char kind = format[options + lengths], pattern[MAX_OPTIONS + 8], text[MAX_STRING_BYTES];
    if (!kind || !strchr("diuoxXcpsfFeEgGaA", kind)) {
        text_puts(&m->output, "%");
        return format + (kind == '%');
    }
    bool is_float = strchr("fFeEgGaA", kind), is_integer = strchr("diuoxXp", kind);
    unsigned size = is_float || kind == 's' || kind == 'p' || (lengths && format[options] != 'h') ? 8 : 4;
    snprintf(pattern, sizeof pattern, "%%%.*s%s%c", MAX_OPTIONS,
             read_options(m, lane, format, options, arguments, text), is_integer ? "ll" : "",
             kind == 'p' ? 'x' : kind);
    uint64_t value = next_value(m, lane, arguments, size);
    if (is_float)
        text_printf(&m->output, pattern, as_double(value));
    else if (kind == 's')
        text_printf(&m->output, pattern, read_string(m, lane, value, text));
    else if (kind == 'c')
        text_printf(&m->output, pattern, (int)value);
    else
        text_printf(&m->output, pattern,
                    strchr("di", kind) ? (long long)sign_extend(value, size * 8) : (long long)value);
    return format + options + lengths + 1;
}

static uint64_t call_vprintf(Machine *m, unsigned lane) {
    char text[MAX_STRING_BYTES];
    const char *format = read_string(m, lane, argument(m, lane, 0), text);
    uint64_t arguments = argument(m, lane, 2), count = 0;
    while (*format && m->output.size < MAX_OUTPUT_BYTES) {
        size_t plain = strcspn(format, "%");
        text_append(&m->output, format, plain);
        format += plain;
        if (*format) {
            uint64_t before = arguments;
            format = print_conversion(m, lane, format + 1, &arguments);
            count += arguments != before;
        }
    }
    // Made-up arguments can take an index past its array and into the buffer, whose life is over.
    if (machine_tolerates_traps(m))
        stack_forget(m, lane, argument(m, lane, 2), arguments);
    return count;
}

// The condition, the file, the line and the function. The strings are part of the module, so their addresses
// do.
static uint64_t hash_assertion(const Machine *m, unsigned lane) {
    uint64_t hash = hash_mix(hash_mix(argument(m, lane, 0)) + argument(m, lane, 2));
    return hash_mix(hash_mix(hash + (uint32_t)argument(m, lane, 4)) + argument(m, lane, 6));
}

static uint64_t call_assertfail(Machine *m, unsigned lane) {
    if (machine_tolerates_traps(m)) {
        lanes_trap(m, lane_bits[lane], hash_assertion(m, lane));
        return 0;
    }
    char condition[MAX_STRING_BYTES], file[MAX_STRING_BYTES];
    read_string(m, lane, argument(m, lane, 0), condition);
    text_printf(&m->output, "%s:%u: assertion `%s` failed\n",
                read_string(m, lane, argument(m, lane, 2), file), (uint32_t)argument(m, lane, 4), condition);
    machine_fault(m, FAULT_TRAP, "the assertion `%.80s` failed", text_printable(m->arena, condition));
    return 0;
}

static uint64_t call_malloc(Machine *m, unsigned lane) {
    return memory_allocate(m->memory, argument(m, lane, 0));
}

static uint64_t call_free(Machine *m, unsigned lane) {
    return argument(m, lane, 0);
}

// The driver's functions leave rubbish in these, so a rewrite that keeps a value there must fail here too.
static void spoil_scratch_registers(Machine *m, unsigned lane) {
    enum { SCRATCH_REGISTERS = 0xfff9, RUBBISH = 0x5c4a7c00 };
    for (unsigned number = 0; SCRATCH_REGISTERS >> number; number++)
        if (SCRATCH_REGISTERS >> number & 1)
            m->warp->registers.registers[number][lane] = RUBBISH;
}

void external_call(Machine *m, uint32_t lanes, const char *name) {
    static const struct {
        const char *name;
        uint64_t (*call)(Machine *m, unsigned lane);
    } functions[] = {{"vprintf", call_vprintf},
                     {"__assertfail", call_assertfail},
                     {"malloc", call_malloc},
                     {"free", call_free}};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(name, functions[i].name) != 0)
            continue;
        FOR_LANES_IN (lane, lanes) {
            uint64_t result = machine_is_running(m) ? functions[i].call(m, lane) : 0;
            spoil_scratch_registers(m, lane);
            m->warp->registers.registers[FIRST_ARGUMENT][lane] = (uint32_t)result;
            m->warp->registers.registers[FIRST_ARGUMENT + 1][lane] = result >> 32;
        }
        return;
    }
    machine_stop(m, RUN_UNSUPPORTED, FAULT_NONE, "the emulator does not have the function %.80s",
                 text_printable(m->arena, name));
}
