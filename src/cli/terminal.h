// Messages, progress and colour.
#pragma once

#include "base/error.h"

static inline const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

// "sassfix: ..." as one line on standard error, made printable.
void print_message(const char *format, ...) PRINTF_LIKE(1);

// A line on standard error, shown only in long runs. On a terminal the next one replaces it; a log or a pipe
// gets one now and then. For one thread at a time.
void show_progress(const char *format, ...) PRINTF_LIKE(1);
void clear_progress(void);
// For the rest of the run.
void hide_progress(void);
bool progress_is_hidden(void);

typedef enum { COLOUR_NONE, COLOUR_BOLD, COLOUR_FAINT, COLOUR_RED, COLOUR_GREEN } Colour;

// The escape sequence, or "" unless standard output is a terminal and NO_COLOR is unset.
const char *colour(Colour wanted);
