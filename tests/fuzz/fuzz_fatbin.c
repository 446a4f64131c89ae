// Unpacks a fatbin's entries, replaces them and rebuilds it.
#include "support/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size && data[0] == 0x50) // the first byte of the magic number
        exercise_container((Bytes){data, size});
    return 0;
}
