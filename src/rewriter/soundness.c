#include "rewriter/soundness.h"

#include "validator/hazards/check.h"

bool is_supported(const Kernel *kernel, Error *error) {
    if (kernel->resources.registers > RZ + kernel->arch->reserved_registers)
        return FAIL(error, SASSFIX_UNSUPPORTED, "it claims %u registers, which no GPU has",
                    kernel->resources.registers);
    VEC_EACH (instruction, &kernel->code) {
        if (instruction->opcode == OP_USETMAXREG)
            return FAIL(error, SASSFIX_UNSUPPORTED, "it changes its register count while it runs");
        if (instruction->opcode == OP_WARPGROUP)
            return FAIL(error, SASSFIX_UNSUPPORTED,
                        "its warpgroup matrix operations use registers in the background");
    }
    return true;
}

static bool uses_texture_unit(const Kernel *kernel) {
    VEC_EACH (instruction, &kernel->code)
        if (instruction->form->unit == UNIT_TEXTURE)
            return true;
    return false;
}

bool original_is_sound(Arena *arena, const Kernel *kernel, const Cfg *cfg, Error *error) {
    // Kepler's hardware minds every hazard but those of the texture unit.
    bool stalls_matter = kernel->arch->family >= FAMILY_MAXWELL;
    if (!stalls_matter && !uses_texture_unit(kernel))
        return true;
    Hazards hazards = hazard_check(arena, kernel, cfg);
    VEC_EACH (hazard, &hazards)
        if (hazard->kind == HAZARD_WAIT || (hazard->kind == HAZARD_STALL && stalls_matter))
            return FAIL(error, SASSFIX_UNSUPPORTED, "it fails the hazard check as it is: %s",
                        hazard->message);
    return true;
}

bool result_is_sound(Arena *arena, const Kernel *kernel, Error *error) {
    Cfg cfg;
    if (!cfg_build(arena, kernel, &cfg, error))
        return false;
    Hazards hazards = hazard_check(arena, kernel, &cfg);
    return !hazards.count || FAIL(error, SASSFIX_UNSUPPORTED, "the result failed the hazard check: %s",
                                  hazards.items[0].message);
}
