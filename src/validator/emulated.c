#include "validator/emulated.h"

bool compare_given_launch(Arena *arena, const EmulatedPair *pair, const Launch *launch,
                          Comparison *comparison, Error *error) {
    (void)arena, (void)pair, (void)launch, (void)comparison;
    return FAIL(error, SASSFIX_NO_DEVICE, "no GPU can load the code, and this build has no emulator");
}

void compare_made_up_launches(Arena *arena, const EmulatedPair *pair, const char *function,
                              Comparison *comparison) {
    (void)arena, (void)pair, (void)function;
    *comparison = (Comparison){.verdict = VERDICT_UNDECIDED, .detail = "this build has no emulator"};
}
