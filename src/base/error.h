// Errors that name their cause. Functions that can fail return false and fill an Error.
#pragma once

#include <stdbool.h>

#include "sassfix.h"

typedef sassfix_error Error;

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void error_set(Error *error, sassfix_status status, const char *format, ...) PRINTF_LIKE(3);

// Puts "context: " before the message.
void error_add_context(Error *error, const char *format, ...) PRINTF_LIKE(2);

static inline bool error_result(void) {
    return false;
}

// `return FAIL(error, status, ...)`. A macro, so that the compiler and the analyser see the false.
#define FAIL(...) (error_set(__VA_ARGS__), error_result())
