// The result of a rewrite as JSON. docs/usage.md describes the members.
#pragma once

#include "driver/batch.h"

Bytes batch_report(Arena *arena, const Binary *binary, const BatchResult *result);
