#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(Error *error, sassfix_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error->status = status;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void error_add_context(Error *error, const char *format, ...) {
    // Bounded, so that a long path or kernel name cannot push the cause out of the message.
    char context[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    Error cause = *error;
    error_set(error, cause.status, "%s: %s", context, cause.message);
}
