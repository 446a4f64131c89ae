// The shape of the probe kernel's launch, shared by the kernel and its host.
#pragma once

enum { PROBE_INTEGER, PROBE_FLOAT, PROBE_DOUBLE, PROBE_HALF, PROBE_BFLOAT, PROBE_KINDS };
enum { PROBE_THREADS = 256, PROBE_CASES = 1536 };
