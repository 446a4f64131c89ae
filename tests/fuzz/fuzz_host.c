// Rebuilds objects, archives, shared libraries and executables around replaced entries.
#include "support/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size && data[0] != 0x50) // fatbins have a fuzzer of their own
        exercise_container((Bytes){data, size});
    return 0;
}
