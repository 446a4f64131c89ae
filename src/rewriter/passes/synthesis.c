#include "rewriter/passes/synthesis.h"

// The goal's bits that the source has `distance` positions higher.
static uint32_t supplied_at(const Goal *goal, const Source *source, int distance) {
    uint32_t supplied = 0;
    for (int at = MAX(-distance, 0); at < MIN(32 - distance, 32); at++)
        supplied |= (uint32_t)(goal->bits.at[at] == source->bits.at[at + distance]) << at;
    return supplied;
}

static bool can_extract(const Features *features, unsigned from, unsigned width) {
    return features->extracts_any_field || !from || from + width == 32 || (from % 8 == 0 && width % 8 == 0);
}

static bool recipe_by_extracting(const Goal *goal, const Source *source, const Features *features,
                                 unsigned from, Recipe *recipe) {
    uint32_t missing = goal->demanded & ~supplied_at(goal, source, (int)from);
    uint32_t zeros = bits_equal_to(&goal->bits, BIT_ZERO);
    unsigned widest = MIN(missing ? (unsigned)__builtin_ctz(missing) : 32, 32 - from);
    // A narrower field can do as well, and whole bytes are what every architecture can extract.
    for (unsigned width = widest; width; width = (width - 1) / 8 * 8) {
        uint32_t above = goal->demanded & ~(uint32_t)low_mask(width);
        bool is_signed = above & ~zeros;
        if (!can_extract(features, from, width) ||
            (is_signed && above & ~bits_equal_to(&goal->bits, source->bits.at[from + width - 1])))
            continue;
        *recipe = (Recipe){RECIPE_VIEW, .first = field(source->value, from, width, is_signed)};
        return true;
    }
    return false;
}

bool recipe_from_one(const Goal *goal, const Source *source, const Features *features, Recipe *recipe) {
    *recipe = (Recipe){RECIPE_COPY, .first = whole(source->value)};
    if (meets_goal(goal, &source->bits))
        return true;
    uint32_t zeros = bits_equal_to(&goal->bits, BIT_ZERO);
    uint32_t variable = goal->demanded & ~zeros & ~bits_equal_to(&goal->bits, BIT_ONE);
    if (!variable)
        return false;
    int lowest = __builtin_ctz(variable);
    uint32_t positions = bits_equal_to(&source->bits, goal->bits.at[lowest]);
    if (!positions)
        return false;
    int distance = __builtin_ctz(positions) - lowest;
    uint32_t missing = goal->demanded & ~supplied_at(goal, source, distance);
    if (distance < 0) {
        *recipe = (Recipe){RECIPE_VIEW, .first = shifted_left(recipe->first, (unsigned)-distance)};
        return !(missing & ~(zeros & low_mask((unsigned)-distance)));
    }
    if (!distance && !(missing & ~zeros)) {
        *recipe = (Recipe){RECIPE_MASK, recipe->first, NULL, goal->demanded & ~zeros};
        return true;
    }
    return recipe_by_extracting(goal, source, features, (unsigned)distance, recipe);
}

// With 8 added to the selector's nibble, every bit is the byte's sign.
static bool gives_byte(const Goal *goal, unsigned byte, const Source *source, unsigned nibble) {
    for (unsigned bit = 0; bit < 8; bit++) {
        unsigned at = 8 * byte + bit, from = 8 * (nibble & 3) + (nibble & 8 ? 7 : bit);
        if (goal->demanded >> at & 1 && goal->bits.at[at] != source->bits.at[from])
            return false;
    }
    return true;
}

Picks find_picks(const Goal *goal, const Source *source) {
    static const uint8_t nibbles[] = {0, 1, 2, 3, 8, 9, 10, 11};
    Picks picks = {.value = source->value};
    for (unsigned byte = 0; byte < 4; byte++)
        for (size_t i = 0; i < COUNT_OF(nibbles) && !(picks.bytes >> byte & 1); i++)
            if (gives_byte(goal, byte, source, nibbles[i])) {
                picks.bytes |= 1U << byte;
                picks.nibbles[byte] = nibbles[i];
            }
    return picks;
}

bool recipe_by_permuting(const Picks *first, const Picks *second, Recipe *recipe) {
    if ((first->bytes | second->bytes) != 0xf)
        return false;
    *recipe = (Recipe){RECIPE_PERMUTE, whole(first->value), second->value, 0};
    for (unsigned byte = 0; byte < 4; byte++)
        recipe->number |= (first->bytes >> byte & 1 ? first->nibbles[byte] : second->nibbles[byte] + 4U)
                          << 4 * byte;
    // A value that gives nothing must not be read, or it would be kept alive.
    return first->bytes && (first->bytes != 0xf || !second->value);
}

Value *build_recipe(Builder *builder, const Recipe *recipe) {
    switch (recipe->kind) {
    case RECIPE_COPY:
        return build_copy(builder, recipe->first.value);
    case RECIPE_MASK:
        return build_and(builder, recipe->first.value, recipe->number);
    case RECIPE_VIEW:
        return build_view(builder, recipe->first);
    default:
        return build_permute(builder, (uint16_t)recipe->number, recipe->first.value,
                             recipe->second ? recipe->second : immediate(builder->function, 0));
    }
}
