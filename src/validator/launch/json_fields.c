#include "validator/launch/json_fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/number.h"

bool json_parse_document(Arena *arena, Bytes text, json_t **root, Error *error) {
    if (text.size >= 3 && !memcmp(text.data, "\xef\xbb\xbf", 3))
        text = (Bytes){text.data + 3, text.size - 3};
    if (!text.size)
        return FAIL(error, SASSFIX_BAD_INPUT, "the file is empty");
    if (memchr(text.data, 0, text.size))
        return FAIL(error, SASSFIX_BAD_INPUT, "not JSON text: it is binary, or UTF-16 instead of UTF-8");
    json_error_t problem;
    *root = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (!*root)
        return FAIL(
            error, SASSFIX_BAD_INPUT, "line %d, column %d: %s%s", problem.line, problem.column, problem.text,
            json_error_code(&problem) == json_error_numeric_overflow ? " (write it as a string)" : "");
    json_owned(arena, *root);
    return true;
}

static bool is_listed(const char *word, const char *list) {
    for (size_t length; (length = strcspn(list, " ")); list += length + (list[length] == ' '))
        if (strlen(word) == length && !memcmp(word, list, length))
            return true;
    return false;
}

bool json_check_keys(json_t *object, const char *keys, Error *error) {
    if (!json_is_object(object))
        return FAIL(error, SASSFIX_BAD_INPUT, "expected an object in braces");
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
        const char *key = json_object_iter_key(member);
        if (!is_listed(key, keys) && strcmp(key, "comment") != 0)
            return FAIL(error, SASSFIX_BAD_INPUT, "unknown key \"%s\" (known here: %s)", key, keys);
    }
    return true;
}

static bool to_integer(const json_t *value, __int128 *integer) {
    if (json_is_string(value)) {
        const char *text = json_string_value(value), *digits = text + (*text == '-');
        uint64_t magnitude;
        bool is_valid = scan_unsigned(&digits, UINT64_MAX, &magnitude) && !*digits;
        *integer = *text == '-' ? -(__int128)magnitude : magnitude;
        return is_valid;
    }
    double real = json_real_value(value);
    if (!json_is_number(value) || real != floor(real) || fabs(real) > 0x1p53)
        return false;
    *integer = json_is_real(value) ? (json_int_t)real : json_integer_value(value);
    return true;
}

static bool missing(const char *what, Error *error) {
    return FAIL(error, SASSFIX_BAD_INPUT, "\"%s\" is missing", what);
}

static bool to_integer_between(const json_t *value, const char *what, __int128 least, uint64_t most,
                               uint64_t *result, Error *error) {
    __int128 integer;
    if (!value)
        return missing(what, error);
    if (!to_integer(value, &integer) || integer < least || integer > most)
        return FAIL(error, SASSFIX_BAD_INPUT, "\"%s\" must be an integer from %" PRId64 " to %" PRIu64, what,
                    (int64_t)least, most);
    *result = (uint64_t)integer;
    return true;
}

bool json_to_number(const json_t *value, const char *what, const ElementType *type, Number *number,
                    Error *error) {
    if (!element_is_real(type)) {
        uint64_t most = low_mask(8 * type->size - (type->kind == ELEMENT_SIGNED));
        __int128 least = type->kind == ELEMENT_SIGNED ? -(__int128)most - 1 : 0;
        return to_integer_between(value, what, least, most, &number->bits, error);
    }
    if (!value)
        return missing(what, error);
    number->real = json_number_value(value);
    number->bits = element_from_real(type, number->real);
    if (!json_is_number(value) || number->bits == element_from_real(type, copysign(INFINITY, number->real)))
        return FAIL(error, SASSFIX_BAD_INPUT, "\"%s\" must be a number that %s can hold", what, type->name);
    return true;
}

bool json_to_unsigned(const json_t *value, const char *what, uint64_t least, uint64_t most, uint64_t *result,
                      Error *error) {
    return to_integer_between(value, what, least, most, result, error);
}

bool json_optional_unsigned(const json_t *object, const char *key, uint64_t most, uint64_t *result,
                            Error *error) {
    const json_t *value = json_object_get(object, key);
    return !value || json_to_unsigned(value, key, 0, most, result, error);
}

bool json_optional_flag(const json_t *object, const char *key, bool *flag, Error *error) {
    const json_t *value = json_object_get(object, key);
    *flag = json_is_true(value);
    return !value || json_is_boolean(value) ||
           FAIL(error, SASSFIX_BAD_INPUT, "\"%s\" must be true or false", key);
}

bool json_to_text(const json_t *value, const char *what, const char **text, Error *error) {
    if (!value)
        return missing(what, error);
    *text = json_string_value(value);
    return (*text && **text) || FAIL(error, SASSFIX_BAD_INPUT, "\"%s\" must be text in quotes", what);
}

bool json_hex_to_bytes(Arena *arena, const json_t *value, const char *what, Bytes *bytes, Error *error) {
    const char *text;
    if (!json_to_text(value, what, &text, error))
        return false;
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (text[digits] || digits % 2)
        return FAIL(error, SASSFIX_BAD_INPUT, "\"%s\" must be pairs of hexadecimal digits", what);
    uint8_t *data = NEW_RAW(arena, uint8_t, digits / 2);
    for (size_t i = 0; i < digits / 2; i++)
        data[i] = strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    *bytes = (Bytes){data, digits / 2};
    return true;
}

bool json_read_list(json_t *object, const char *key, bool (*read)(void *context, json_t *item, Error *error),
                    void *context, Error *error) {
    json_t *list = json_object_get(object, key);
    if (list && !json_is_array(list))
        return FAIL(error, SASSFIX_BAD_INPUT, "\"%s\" must be a list in brackets", key);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!read(context, json_array_get(list, i), error)) {
            error_add_context(error, "%s[%zu]", key, i);
            return false;
        }
    return true;
}
