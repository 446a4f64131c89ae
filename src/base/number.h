// Whole numbers in users' text.
#pragma once

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Moves `*text` past the digits. False, with `*text` unmoved, unless it starts with a number up to `most`. A
// sign or a blank is no such start.
static inline bool scan_in_base(const char **text, int base, uint64_t most, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, base);
    bool is_valid = isdigit((unsigned char)**text) && !errno && *number <= most;
    *text = is_valid ? end : *text;
    return is_valid;
}

// Likewise, in decimal or in hexadecimal after 0x. A leading zero does not make it octal.
static inline bool scan_unsigned(const char **text, uint64_t most, uint64_t *number) {
    return scan_in_base(text, strncmp(*text, "0x", 2) ? 10 : 16, most, number);
}
