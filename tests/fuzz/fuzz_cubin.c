// Opens a cubin, moves its code, changes its resources and writes it.
#include "support/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    exercise_cubin((Bytes){data, size});
    return 0;
}
