// What `sassfix capture` and the library that it injects agree on.
#pragma once

#define CAPTURE_LIBRARY "libsassfix-capture.so"

// Environment variables.
#define CAPTURE_FOLDER "SASSFIX_CAPTURE_FOLDER"
#define CAPTURE_LIMIT "SASSFIX_CAPTURE_LIMIT" // bytes
#define CAPTURE_KERNELS "SASSFIX_CAPTURE_KERNELS"

// Every process of the application appends to this file in the folder, one JSON object a line: a launch as
// in a launch file, {"kernel": NAME, "skipped": REASON}, or {"kernel": NAME, CAPTURE_DYNAMIC_SHARED: true}.
// In the last, an empty name stands for every kernel. Data files are named after their contents.
#define CAPTURE_DYNAMIC_SHARED "has_dynamic_shared"
#define CAPTURE_JOURNAL "journal.jsonl"
#define CAPTURE_DATA_PREFIX "data-"
#define CAPTURE_DATA_PATTERN CAPTURE_DATA_PREFIX "????????????????.bin"
