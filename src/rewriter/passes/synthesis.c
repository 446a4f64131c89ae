#include "rewriter/passes/synthesis.h"

// The goal's bits that the holder has `distance` positions higher.
static uint32_t supplied_at(const Goal *goal, const Holder *holder, int distance) {
    Bits moved = {0};
    unsigned down = (unsigned)MAX(distance, 0), up = (unsigned)MAX(-distance, 0);
    memcpy(moved.at + up, holder->bits.at + down, (32 - up - down) * sizeof(Bit));
    return bits_agree(&goal->bits, &moved) & holder->trusted >> down << up;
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
                                   !(above & ~bits_equal_to(&goal->bits, recipe->first->bits.at[top]))))
            return true;
    }
    return false;
}

bool recipe_from_one(const Goal *goal, const Holder *holder, Recipe *recipe) {
    *recipe = (Recipe){RECIPE_COPY, holder, NULL, 0, 0, false};
    if (!(goal->demanded & ~(bits_agree(&goal->bits, &holder->bits) & holder->trusted)))
        return true;
    uint32_t zeros = bits_equal_to(&goal->bits, BIT_ZERO),
             variable = goal->demanded & ~zeros & ~bits_equal_to(&goal->bits, BIT_ONE);
    if (!variable)
        return false;
    int lowest = __builtin_ctz(variable);
    uint32_t positions = bits_equal_to(&holder->bits, goal->bits.at[lowest]) & holder->trusted;
    if (!positions)
        return false;
    int distance = __builtin_ctz(positions) - lowest;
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
    unsigned demanded = goal->demanded >> 8 * byte & 0xff;
    if (!demanded)
        return 0;
    const Bit *wanted = goal->bits.at + 8 * byte;
    unsigned first = (unsigned)__builtin_ctz(demanded);
    unsigned likely = 0;
    for (unsigned from = 0; from < 4; from++)
        likely |= (holder->bits.at[8 * from + first] == wanted[first]) << from |
                  (holder->bits.at[8 * from + 7] == wanted[first]) << (8 + from);
    for (; likely; likely &= likely - 1) {
        int pick = __builtin_ctz(likely);
        // With 8 added, every bit is the byte's sign.
        unsigned base = pick % 4 * 8 + (pick < 8 ? 0 : 7), step = pick < 8, matching = 0;
        for (unsigned bit = 0, at = base; bit < 8; bit++, at += step)
            matching |= ((holder->bits.at[at] == wanted[bit]) & holder->trusted >> at) << bit;
        if (!(demanded & ~matching))
            return pick;
    }
    return -1;
}

static bool add_pick(Picks *picks, unsigned byte, int pick) {
    picks->nibbles[byte] = (uint8_t)pick;
    picks->bytes |= (unsigned)(pick >= 0) << byte;
    return pick >= 0;
}

bool find_picks(const Goal *goal, const Holder *holders, unsigned count, Picks *picks, Picks *zeros) {
    uint32_t not_zero = goal->demanded & ~bits_equal_to(&goal->bits, BIT_ZERO);
    *zeros = (Picks){0};
    for (unsigned i = 0; i < count; i++)
        picks[i] = (Picks){.holder = &holders[i]};
    for (unsigned byte = 0; byte < 4; byte++) {
        bool is_found = add_pick(zeros, byte, not_zero >> 8 * byte & 0xff ? -1 : 0);
        for (unsigned i = 0; i < count; i++)
            is_found |= add_pick(&picks[i], byte, pick_byte(goal, byte, &holders[i]));
        if (!is_found)
            return false;
    }
    return true;
}

bool recipe_by_permuting(const Picks *first, const Picks *second, Recipe *recipe) {
    if ((first->bytes | second->bytes) != 0xf)
        return false;
    *recipe = (Recipe){RECIPE_PERMUTE, first->holder, second->holder, 0, 0, false};
    for (unsigned byte = 0; byte < 4; byte++)
        recipe->number |= (first->bytes >> byte & 1 ? first->nibbles[byte] : second->nibbles[byte] + 4U)
                          << 4 * byte;
    // A value that gives nothing must not be read, or it would be kept alive.
    uint32_t from_second = recipe->number & 0x4444;
    return from_second != 0x4444 && (from_second || !second->holder);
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
