#include "driver/settings.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/number.h"
#include "base/text.h"
#include "driver/facts_text.h"
#include "isa/arch.h"
#include "rewriter/plan/shape_text.h"
#include "validator/emulator/extent.h"

enum { MAX_BLOCK_DEPTH = 64, MAX_SHARED_BYTES = 227 << 10, DEFAULT_MIN_GAIN_PERCENT = 1 };
enum { FEWEST_REGISTERS = 8, MOST_REGISTERS = 255, MAX_UNROLL = 64 };

// Each reader returns NULL, or what it would have accepted.
typedef const char *Reader(Arena *arena, Settings *settings, const char *value);

// Returns the rest of the text, or NULL when it does not start with a number up to `most`. It is decimal,
// since an x also joins the extents of a block.
static const char *scan_number(const char *text, uint32_t most, uint32_t *number) {
    uint64_t value;
    bool is_valid = scan_in_base(&text, 10, most, &value);
    *number = (uint32_t)value;
    return is_valid ? text : NULL;
}

static bool is_number(const char *text, uint32_t most, uint32_t *number) {
    const char *rest = scan_number(text, most, number);
    return rest && !*rest;
}

static uint32_t passes_named(const char *name, size_t length) {
    for (Pass pass = 0; pass < PASS_COUNT; pass++)
        if (strlen(pass_name(pass)) == length && !strncmp(pass_name(pass), name, length))
            return 1u << pass;
    return length == 3 && !strncmp(name, "all", 3) ? ALL_PASSES : 0;
}

static const char *with_pass_names(Arena *arena, const char *introduction) {
    Text text = {.arena = arena};
    text_puts(&text, introduction);
    for (Pass pass = 0; pass < PASS_COUNT; pass++)
        text_printf(&text, "%s%s", pass ? "," : " ", pass_name(pass));
    return text_string(&text);
}

static const char *read_pass_list(Arena *arena, const char *list, uint32_t *passes) {
    *passes = *list == '-' ? ALL_PASSES : 0;
    if (!strcmp(list, "none"))
        return NULL;
    for (;; list++) {
        bool removes = *list == '-';
        size_t length = strcspn(list += removes, ",");
        uint32_t named = passes_named(list, length);
        if (!named)
            break;
        *passes = removes ? *passes & ~named : *passes | named;
        if (!*(list += length))
            return NULL;
    }
    return with_pass_names(arena, "none, all or a list of");
}

static const char *read_passes(Arena *arena, Settings *settings, const char *value) {
    return read_pass_list(arena, value, &settings->plan.passes);
}

static const char *read_force(Arena *arena, Settings *settings, const char *value) {
    return read_pass_list(arena, value, &settings->plan.forced);
}

// It may be given several times.
static const char *read_print_after(Arena *arena, Settings *settings, const char *value) {
    uint32_t points = passes_named(value, strlen(value));
    if (points == ALL_PASSES || !strcmp(value, "lift"))
        points |= AFTER_LIFT;
    settings->plan.print_after |= points;
    return points ? NULL : with_pass_names(arena, "lift, all or one of");
}

static const char *read_reallocate(Arena *arena, Settings *settings, const char *value) {
    uint32_t *count = &settings->plan.reallocate;
    *count = KEEP_REGISTER_COUNT;
    return !strcmp(value, "keep") || (is_number(value, MOST_REGISTERS, count) && *count >= FEWEST_REGISTERS)
               ? NULL
               : arena_printf(arena, "keep, or a number of registers from %d to %d", FEWEST_REGISTERS,
                              MOST_REGISTERS);
}

// N is {N, 0, 0}.
static bool is_block(const char *text, uint32_t block[3]) {
    memset(block, 0, 3 * sizeof *block);
    const char *rest = scan_number(text, MAX_BLOCK_THREADS, &block[0]);
    if (rest && *rest == 'x') {
        block[2] = 1;
        rest = scan_number(rest + 1, MAX_BLOCK_THREADS, &block[1]);
        rest = rest && *rest == 'x' ? scan_number(rest + 1, MAX_BLOCK_DEPTH, &block[2]) : rest;
        uint64_t threads = rest ? volume(block) : 0;
        rest = threads && threads <= MAX_BLOCK_THREADS ? rest : NULL;
    }
    return rest && !*rest && block[0];
}

static const char *read_block(Arena *arena, Settings *settings, const char *value) {
    (void)arena;
    LaunchContract *contract = &settings->plan.contract;
    contract->declared_block = !strcmp(value, "auto");
    return is_block(value, contract->block) || contract->declared_block
               ? NULL
               : "auto, N or XxYxZ, with 1 to 1024 threads in all";
}

static const char *read_shape(Arena *arena, Settings *settings, const char *value) {
    return shape_parse(arena, value, &settings->plan.shape)
               ? NULL
               : "a valid shape, such as 'grid=4096x1x1 block=256x1x1 threads=256 turns=4 axis=x'";
}

// It may be given several times.
static const char *read_assume(Arena *arena, Settings *settings, const char *value) {
    (void)arena;
    return parse_facts(value, &settings->plan.contract.facts);
}

static const char *read_dynamic_shared(Arena *arena, Settings *settings, const char *value) {
    settings->plan.contract.promises_dynamic_shared = true;
    return is_number(value, MAX_SHARED_BYTES, &settings->plan.contract.dynamic_shared_bytes)
               ? NULL
               : arena_printf(arena, "a number of bytes up to %d", MAX_SHARED_BYTES);
}

// Not with strtod, whose decimal point depends on the locale of the program that holds the library.
static const char *read_min_gain(Arena *arena, Settings *settings, const char *value) {
    (void)arena;
    double digits = 0, scale = 1;
    const char *at = value, *point = strchr(value, '.');
    for (; isdigit((unsigned char)*at) || at == point; at++)
        if (at != point) {
            digits = 10 * digits + (*at - '0');
            scale *= point && at > point ? 10 : 1;
        }
    settings->plan.min_gain = digits / scale / 100;
    bool is_decimal = strpbrk(value, "0123456789") && (!*at || !strcmp(at, "%"));
    return is_decimal && settings->plan.min_gain <= 1 ? NULL : "a percentage from 0 to 100, such as 2 or 0.5";
}

static const char *read_architecture(const char *value, int *sm) {
    uint32_t number;
    const char *rest = scan_number(value + (strncmp(value, "sm_", 3) ? 0 : 3), INT32_MAX, &number);
    *sm = (int)number;
    return rest && (!*rest || !strcmp(rest, "a") || !strcmp(rest, "f")) && arch_find(*sm)
               ? NULL
               : "an architecture from sm_30 to sm_121";
}

static const char *read_arch(Arena *arena, Settings *settings, const char *value) {
    (void)arena;
    return read_architecture(value, &settings->only_sm);
}

static const char *read_raw(Arena *arena, Settings *settings, const char *value) {
    (void)arena;
    return read_architecture(value, &settings->raw_sm);
}

// One with no reader is stored at `member`: a flag as a bool, a number from `least` to `most` as a
// uint32_t, and any other as its text.
typedef struct {
    const char *name;
    Reader *read;
    size_t member;
    bool is_flag;
    uint32_t least, most;
    bool is_profile_only;
} Setting;

static const Setting known_settings[] = {
    {"passes", .read = read_passes},
    {"force", .read = read_force},
    {"min-gain", .read = read_min_gain},
    {"reallocate", .read = read_reallocate},
    {"print-after", .read = read_print_after},
    {"block", .read = read_block},
    {"assume", .read = read_assume},
    {"registers", .member = offsetof(Settings, plan.registers), .least = FEWEST_REGISTERS,
     .most = MOST_REGISTERS},
    {"unroll", .member = offsetof(Settings, plan.unroll), .least = 1, .most = MAX_UNROLL},
    {"shape", .read = read_shape, .is_profile_only = true},
    {"dynamic-shared", .read = read_dynamic_shared},
    {"cooperative", .member = offsetof(Settings, plan.contract.cooperative), .is_flag = true},
    {"kernel", .member = offsetof(Settings, kernels)},
    {"arch", .read = read_arch},
    {"raw", .read = read_raw},
    {"jobs", .member = offsetof(Settings, threads), .most = MAX_THREADS},
    {"verify", .member = offsetof(Settings, verify), .is_flag = true},
    {"no-verify", .member = offsetof(Settings, no_verify), .is_flag = true},
    {"launch", .member = offsetof(Settings, launch_file)},
    {"profile", .member = offsetof(Settings, profile_file)},
};

static const Setting *find_setting(const char *name) {
    for (size_t i = 0; i < COUNT_OF(known_settings); i++)
        if (!strcmp(known_settings[i].name, name))
            return &known_settings[i];
    return NULL;
}

Settings default_settings(void) {
    return (Settings){.plan = {.passes = ALL_PASSES, .min_gain = DEFAULT_MIN_GAIN_PERCENT / 100.0}};
}

void hinted_block(const LaunchContract *contract, const Resources *resources, uint32_t block[3]) {
    const uint32_t at_most[3] = {(uint32_t)MIN(volume(resources->max_threads), MAX_BLOCK_THREADS)};
    const uint32_t *declared = volume(resources->required_threads) ? resources->required_threads : at_most;
    memcpy(block, contract->declared_block ? declared : contract->block, sizeof contract->block);
}

bool needs_gpu_confirmation(const Settings *settings, int sm) {
    return is_blackwell(arch_find(sm)) && !settings->only_sm && !settings->raw_sm;
}

bool is_setting(const char *name) {
    const Setting *setting = find_setting(name);
    return setting && !setting->is_profile_only;
}

static const char *read_count(Arena *arena, const Setting *setting, const char *value, uint32_t *count) {
    return is_number(value, setting->most, count) && *count >= setting->least
               ? NULL
               : arena_printf(arena, "a number from %u to %u", setting->least, setting->most);
}

bool settings_set(Arena *arena, Settings *settings, const char *name, const char *value, Error *error) {
    return is_setting(name) ? settings_set_from_profile(arena, settings, name, value, error)
                            : FAIL(error, SASSFIX_BAD_INPUT, "%s is not an option", name);
}

bool settings_set_from_profile(Arena *arena, Settings *settings, const char *name, const char *value,
                               Error *error) {
    const Setting *setting = find_setting(name);
    void *member = (char *)settings + setting->member;
    const char *wanted = NULL;
    if (setting->read)
        wanted = setting->read(arena, settings, value);
    else if (setting->most)
        wanted = read_count(arena, setting, value, member);
    else if (setting->is_flag == (*value != 0))
        wanted = setting->is_flag ? "no value" : "a value";
    else if (setting->is_flag)
        *(bool *)member = true;
    else
        *(const char **)member = arena_printf(arena, "%s", value);
    return !wanted || FAIL(error, SASSFIX_BAD_INPUT, "%s takes %s, not '%s'", name, wanted, value);
}

bool settings_check(const Settings *settings, Error *error) {
    if (settings->no_verify && (settings->verify || settings->launch_file))
        return FAIL(error, SASSFIX_BAD_INPUT, "--no-verify and --%s exclude each other",
                    settings->verify ? "verify" : "launch");
    return !settings->plan.registers || !settings->plan.reallocate ||
           FAIL(error, SASSFIX_BAD_INPUT, "--registers and --reallocate exclude each other");
}
