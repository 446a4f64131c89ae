#include "rewriter/passes/synthesis.h"

static bool supplies(const Holder *holder, int position, Bit bit) {
    return position >= 0 && position < 32 && holder->trusted >> position & 1 &&
           holder->bits.at[position] == bit;
}

// The goal's bits that the holder has `distance` positions higher.
static uint32_t supplied_at(const Goal *goal, const Holder *holder, int distance) {
    uint32_t supplied = 0;
    for (int at = 0; at < 32; at++)
        supplied |= (uint32_t)supplies(holder, at + distance, goal->bits.at[at]) << at;
    return supplied;
}

static uint32_t positions_of(const Goal *goal, Bit bit) {
    uint32_t positions = 0;
    for (unsigned at = 0; at < 32; at++)
        positions |= (uint32_t)(goal->bits.at[at] == bit) << at;
    return positions;
}

static bool extracts(const Goal *goal, uint32_t supplied, uint32_t zeros, Recipe *recipe) {
    uint32_t missing = goal->demanded & ~supplied;
    unsigned widest = MIN(missing ? (unsigned)__builtin_ctz(missing) : 32, 32 - recipe->number);
    // A narrower field can do as well, and whole bytes are what every architecture can extract.
    for (unsigned width = widest; width; width = width % 8 ? width / 8 * 8 : width - 8) {
        unsigned top = recipe->number + width - 1;
        uint32_t above = goal->demanded & ~(uint32_t)low_mask(width);
        recipe->width = width;
        recipe->is_signed = above & ~zeros;
        if (!recipe->is_signed || (recipe->first->trusted >> top & 1 &&
                                   !(above & ~positions_of(goal, recipe->first->bits.at[top]))))
            return true;
    }
    return false;
}

bool recipe_from_one(const Goal *goal, const Holder *holder, Recipe *recipe) {
    *recipe = (Recipe){RECIPE_COPY, holder, NULL, 0, 0, false};
    if (!(goal->demanded & ~(bits_agree(&goal->bits, &holder->bits) & holder->trusted)))
        return true;
    uint32_t zeros = positions_of(goal, BIT_ZERO),
             variable = goal->demanded & ~zeros & ~positions_of(goal, BIT_ONE);
    if (!variable)
        return false;
    int lowest = __builtin_ctz(variable), position = 0;
    while (position < 32 && !supplies(holder, position, goal->bits.at[lowest]))
        position++;
    if (position == 32)
        return false;
    int distance = position - lowest;
    uint32_t supplied = supplied_at(goal, holder, distance), missing = goal->demanded & ~supplied;
    if (distance < 0) {
        *recipe = (Recipe){RECIPE_SHIFT_LEFT, holder, NULL, (uint32_t)-distance, 0, false};
        return !(missing & ~(zeros & low_mask(recipe->number)));
    }
    if (!distance && !(missing & ~zeros)) {
        *recipe = (Recipe){RECIPE_MASK, holder, NULL, goal->demanded & ~zeros, 0, false};
        return true;
    }
    *recipe = (Recipe){RECIPE_EXTRACT, holder, NULL, (uint32_t)distance, 0, false};
    return extracts(goal, supplied, zeros, recipe);
}

// The selector nibble, from 0 to 3 or from 8 to 11, that makes a byte of the goal; -1 when there is none.
static int pick_byte(const Goal *goal, unsigned byte, const Holder *holder) {
    for (int pick = 0; pick < 12; pick += pick == 3 ? 5 : 1) {
        bool matches = true;
        for (unsigned bit = 0; bit < 8 && matches; bit++) {
            Bit wanted = goal->bits.at[8 * byte + bit];
            matches = !(goal->demanded >> (8 * byte + bit) & 1) ||
                      (holder ? supplies(holder, pick % 4 * 8 + (pick < 8 ? (int)bit : 7), wanted)
                              : wanted == BIT_ZERO);
        }
        if (matches)
            return pick;
    }
    return -1;
}

bool recipe_by_permuting(const Goal *goal, const Holder *first, const Holder *second, Recipe *recipe) {
    *recipe = (Recipe){RECIPE_PERMUTE, first, second, 0, 0, false};
    for (unsigned byte = 0; byte < 4; byte++) {
        int pick = pick_byte(goal, byte, first);
        if (pick < 0 && (pick = pick_byte(goal, byte, second)) >= 0)
            pick += 4;
        if (pick < 0)
            return false;
        recipe->number |= (uint32_t)pick << 4 * byte;
    }
    // A value that gives nothing must not be read, or it would be kept alive.
    uint32_t from_second = recipe->number & 0x4444;
    return from_second != 0x4444 && (from_second || !second);
}

void build_recipe(Builder *builder, unsigned to, const Recipe *recipe) {
    unsigned first = recipe->first->reg;
    switch (recipe->kind) {
    case RECIPE_COPY:
        build_move(builder, to, from_register(first));
        break;
    case RECIPE_MASK:
        build_and(builder, to, first, recipe->number);
        break;
    case RECIPE_SHIFT_LEFT:
        build_shift_left(builder, to, first, recipe->number);
        break;
    case RECIPE_EXTRACT:
        build_extract(builder, to, first, recipe->number, recipe->width, recipe->is_signed);
        break;
    case RECIPE_PERMUTE:
        build_permute(builder, to, first, from_immediate(recipe->number),
                      recipe->second ? recipe->second->reg : RZ);
        break;
    }
}
