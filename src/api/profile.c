#include "api/profile.h"

#include <inttypes.h>
#include <math.h>

#include "api/plan_text.h"
#include "api/settings.h"
#include "base/file.h"
#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "validator/json_fields.h"

uint64_t function_fingerprint(const CubinFunction *function) {
    const Resources *resources = &function->resources;
    Bytes code = function->code;
    uint64_t hash = hash_mix((uint64_t)resources->registers << 32 | resources->frame_bytes);
    hash = hash_mix(hash + ((uint64_t)code.size << 32 | resources->shared_bytes));
    for (size_t at = 0; at < code.size; at += 8)
        hash = hash_mix(hash + load_bytes(code.data + at, MIN(8, code.size - at)));
    return hash;
}

typedef struct {
    Arena *arena;
    Profile *profile;
} Reader;

// A plan's members are spelled as the options of the same names are, so they share one parser.
static bool read_plan(Arena *arena, json_t *item, RewritePlan *plan, Error *error) {
    static const char *const text_keys[] = {"passes", "force", "block"};
    Settings settings = default_settings();
    for (size_t i = 0; i < COUNT_OF(text_keys); i++) {
        const json_t *value = json_object_get(item, text_keys[i]);
        const char *text;
        if (value && (!json_to_text(value, text_keys[i], &text, error) ||
                      !settings_set(arena, &settings, text_keys[i], text, error)))
            return false;
    }
    uint64_t shared_bytes = 0;
    if (!json_optional_unsigned(item, "dynamic-shared", UINT32_MAX, &shared_bytes, error) ||
        !settings_set(arena, &settings, "dynamic-shared", arena_printf(arena, "%" PRIu64, shared_bytes),
                      error))
        return false;
    if (!json_optional_flag(item, "cooperative", &settings.plan.contract.cooperative, error))
        return false;
    *plan = settings.plan;
    plan->passes |= plan->forced;
    return settings_check(&settings, error);
}

static bool read_entry(void *context, json_t *item, Error *error) {
    const Reader *reader = context;
    ProfileEntry entry = {.speedup = json_number_value(json_object_get(item, "speedup"))};
    uint64_t sm;
    if (!json_check_keys(item, "name sm code passes force block dynamic-shared cooperative speedup", error) ||
        !json_to_text(json_object_get(item, "name"), "name", &entry.name, error) ||
        !json_to_unsigned(json_object_get(item, "sm"), "sm", 1, UINT16_MAX, &sm, error) ||
        !json_to_unsigned(json_object_get(item, "code"), "code", 0, UINT64_MAX, &entry.fingerprint, error) ||
        !read_plan(reader->arena, item, &entry.plan, error))
        return false;
    entry.sm = (int)sm;
    VEC_PUSH(reader->arena, &reader->profile->entries, entry);
    return true;
}

bool profile_parse(Arena *arena, Bytes text, Profile *profile, Error *error) {
    *profile = (Profile){0};
    json_t *root;
    uint64_t version;
    if (!json_parse_document(arena, text, &root, error))
        return false;
    if (!json_object_get(root, "sassfix_profile"))
        return FAIL(error, SASSFIX_BAD_INPUT, "not a profile: 'sassfix tune --save' makes one");
    if (!json_to_unsigned(json_object_get(root, "sassfix_profile"), "sassfix_profile", 1, UINT32_MAX,
                          &version, error))
        return false;
    if (version != PROFILE_VERSION)
        return FAIL(error, SASSFIX_UNSUPPORTED,
                    "the profile has version %" PRIu64 ", and this sassfix reads %d", version,
                    PROFILE_VERSION);
    profile->gpu = json_string_value(json_object_get(root, "gpu"));
    return json_check_keys(root, "sassfix_profile gpu kernels", error) &&
           json_read_list(root, "kernels", read_entry, &(Reader){arena, profile}, error);
}

bool profile_read(Arena *arena, const char *path, Profile *profile, Error *error) {
    Bytes text;
    if (!file_read(arena, path, &text, error))
        return false;
    if (profile_parse(arena, text, profile, error))
        return true;
    error_add_context(error, "%s", path);
    return false;
}

static json_t *entry_json(Arena *arena, const ProfileEntry *entry) {
    const RewritePlan *plan = &entry->plan;
    const LaunchContract *contract = &plan->contract;
    return json_pack("{ss si ss ss ss* ss* so* so* sf}", "name", text_printable(arena, entry->name), "sm",
                     entry->sm, "code", arena_printf(arena, "0x%016" PRIx64, entry->fingerprint), "passes",
                     pass_list_text(arena, plan->passes), "force",
                     plan->forced ? pass_list_text(arena, plan->forced) : NULL, "block",
                     contract->block[0] ? block_text(arena, contract->block) : NULL, "dynamic-shared",
                     contract->dynamic_shared_bytes ? json_integer(contract->dynamic_shared_bytes) : NULL,
                     "cooperative", contract->cooperative ? json_true() : NULL, "speedup",
                     round(100 * entry->speedup) / 100);
}

Bytes profile_text(Arena *arena, const Profile *profile) {
    json_t *kernels = json_array();
    VEC_EACH (entry, &profile->entries)
        json_array_append_new(kernels, entry_json(arena, entry));
    json_t *root = json_pack("{si ss* so}", "sassfix_profile", PROFILE_VERSION, "gpu",
                             profile->gpu ? text_printable(arena, profile->gpu) : NULL, "kernels", kernels);
    return json_document(arena, json_owned(arena, root));
}

ProfileMatch profile_apply(const Profile *profile, int sm, const CubinFunction *function, RewritePlan *plan) {
    ProfileMatch match = PROFILE_ABSENT;
    VEC_EACH (entry, &profile->entries) {
        if (entry->sm != sm || strcmp(entry->name, function->name) != 0)
            continue;
        match = PROFILE_STALE;
        if (entry->fingerprint != function_fingerprint(function))
            continue;
        plan->min_gain = 0;
        plan->passes &= entry->plan.passes | plan->forced;
        plan->forced |= entry->plan.forced & plan->passes;
        if (!plan->contract.block[0] || !entry->plan.contract.block[0])
            plan->contract = entry->plan.contract;
        return PROFILE_APPLIED;
    }
    return match;
}

const char *profile_choose_plan(void *profile, Arena *arena, const Cubin *cubin,
                                const CubinFunction *function, RewritePlan *plan) {
    (void)arena;
    static const char *const notes[] = {
        [PROFILE_STALE] = STALE_PROFILE_NOTE, [PROFILE_APPLIED] = "the profile chose the passes"};
    return notes[profile_apply(profile, cubin->sm, function, plan)];
}
