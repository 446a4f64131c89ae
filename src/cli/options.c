#include "cli/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "cli/spelling.h"

enum { FIRST_LONG_CODE = 256, HELP_COLUMN = 29 };

static const Option help_option = {"help", 'h', NULL, "show this text"};

typedef VEC(const Option *) OptionList;

static OptionList flatten(Arena *arena, const Option *const *groups, size_t group_count) {
    OptionList list = {0};
    for (size_t i = 0; i < group_count; i++)
        for (const Option *option = groups[i]; option && option->name; option++)
            VEC_PUSH(arena, &list, option);
    VEC_PUSH(arena, &list, &help_option);
    return list;
}

static int code_of(const OptionList *list, size_t index) {
    return list->items[index]->letter ? list->items[index]->letter : FIRST_LONG_CODE + (int)index;
}

static const Option *option_with_code(const OptionList *list, int code) {
    for (size_t i = 0; i < list->count; i++)
        if (code_of(list, i) == code)
            return list->items[i];
    return NULL;
}

static bool refuse_option(Arena *arena, const OptionList *list, int code, const char *word, Error *error) {
    const Option *known = option_with_code(list, optopt);
    if (known)
        return FAIL(error, SASSFIX_BAD_INPUT, "--%s %s", known->name,
                    code == ':' ? "needs a value" : "takes no value");
    if (optopt)
        return FAIL(error, SASSFIX_BAD_INPUT, "unknown option -%c", optopt);
    Guess guess = {.typed = arena_printf(arena, "%.*s", (int)strcspn(word + 2, "="), word + 2)};
    VEC_EACH (option, list)
        guess_offer(&guess, (*option)->name);
    return FAIL(error, SASSFIX_BAD_INPUT, "unknown option %s%s", word,
                guess.best ? arena_printf(arena, " (did you mean --%s?)", guess.best) : "");
}

bool options_parse(Arena *arena, const Option *const *groups, size_t group_count, OperandRule rule, int argc,
                   char **argv, Arguments *arguments, Error *error) {
    OptionList list = flatten(arena, groups, group_count);
    struct option *long_options = NEW(arena, struct option, list.count + 1);
    Text letters = {.arena = arena};
    text_puts(&letters, rule.end_options ? "+:" : ":");
    for (size_t i = 0; i < list.count; i++) {
        const Option *option = list.items[i];
        long_options[i] = (struct option){option->name, option->value_name != NULL, NULL, code_of(&list, i)};
        if (option->letter)
            text_printf(&letters, "%c%s", option->letter, option->value_name ? ":" : "");
    }

    *arguments = (Arguments){0};
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters.data, long_options, NULL)) != -1;) {
        const Option *option = option_with_code(&list, code);
        if (!option)
            return refuse_option(arena, &list, code, argv[optind - 1], error);
        VEC_PUSH(arena, &arguments->options, (GivenOption){option, option->value_name ? optarg : ""});
    }
    arguments->operands = argv + optind;
    arguments->operand_count = argc - optind;
    if (option_given(arguments, "help"))
        return true;
    if (arguments->operand_count < rule.least)
        return FAIL(error, SASSFIX_BAD_INPUT, "an argument is missing");
    if (!rule.end_options && arguments->operand_count > rule.most)
        return FAIL(error, SASSFIX_BAD_INPUT, "unexpected argument '%s'", arguments->operands[rule.most]);
    return true;
}

static void print_option(const Option *option) {
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s %s", option->name, option->value_name ? option->value_name : "");
    printf("%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", option->help);
}

void options_print_help(const Option *const *groups, size_t group_count) {
    for (size_t i = 0; i < group_count; i++)
        for (const Option *option = groups[i]; option && option->name; option++)
            print_option(option);
    print_option(&help_option);
}

const char *option_value(const Arguments *arguments, const char *name) {
    const char *value = NULL;
    VEC_EACH (given, &arguments->options)
        if (!strcmp(given->option->name, name))
            value = given->value;
    return value;
}

bool option_required(const Arguments *arguments, const char *name, const char **value, Error *error) {
    *value = option_value(arguments, name);
    return *value || FAIL(error, SASSFIX_BAD_INPUT, "--%s is required", name);
}

bool option_number(const Arguments *arguments, const char *name, uint64_t least, uint64_t most,
                   uint64_t *value, Error *error) {
    const char *text = option_value(arguments, name);
    if (!text)
        return true;
    const char *rest = text;
    uint64_t number;
    if (!scan_unsigned(&rest, most, &number) || *rest || number < least)
        return FAIL(error, SASSFIX_BAD_INPUT, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                    name, least, most, text);
    *value = number;
    return true;
}
