// Drives the cubin and container layers over untrusted bytes, for the fuzzers and the corruption tests.
// Each aborts when an invariant breaks, and returns whether the input was accepted.
#pragma once

#include "base/bytes.h"

bool exercise_cubin(Bytes image);
bool exercise_container(Bytes image);
