#include "rewriter/target/features.h"

Features features_of(const Arch *arch) {
    bool from_volta = arch->family == FAMILY_VOLTA;
    return (Features){.has_three_input_logic = arch->family >= FAMILY_MAXWELL,
                      .extracts_any_field = !from_volta,
                      .multiplies_in_full = arch->family != FAMILY_MAXWELL,
                      .unpacks_any_byte = arch->family >= FAMILY_MAXWELL,
                      .converts_fast_in_one = arch->sm >= 86,
                      .has_cluster_rank = arch->sm >= 90,
                      .slow_unit_cycles = from_volta ? 8 : 4,
                      .register_banks = from_volta ? 2 : 4};
}
