#include "validator/edits/diff.h"

#include "base/bytes.h"

// Past this many differences in one stretch, it is cut at the best point so far. That bounds the time.
enum { MAX_DISTANCE = 2048 };

typedef struct {
    const uint64_t *a, *b;
    int32_t *matches;
    int32_t *reach[2]; // forward and backward: how far into `a` each diagonal has come, or -1
} Diff;

typedef struct {
    int32_t a, b;
} Point;

// Extends diagonal k (a minus b) by one difference and all the matches that follow.
static int32_t extend(const Diff *diff, Point start, Point size, bool backward, int32_t distance, int32_t k) {
    const int32_t *reach = diff->reach[backward];
    int32_t x = distance ? -1 : 0;
    if (k < distance && reach[k + 1] >= 0 && reach[k + 1] - k <= size.b)
        x = reach[k + 1];
    if (k > -distance && reach[k - 1] >= 0 && reach[k - 1] < size.a)
        x = MAX(x, reach[k - 1] + 1);
    const uint64_t *a = diff->a + start.a, *b = diff->b + start.b;
    while (x >= 0 && x < size.a && x - k < size.b &&
           (backward ? a[size.a - 1 - x] == b[size.b - 1 - (x - k)] : a[x] == b[x - k]))
        x++;
    return x;
}

// A point, relative to `start`, that a shortest edit script passes halfway.
static Point find_middle(const Diff *diff, Point start, Point size) {
    Point furthest = {0, 0};
    for (int32_t distance = 0; distance <= MAX_DISTANCE; distance++)
        for (int backward = 0; backward < 2; backward++)
            for (int32_t k = -distance; k <= distance; k += 2) {
                int32_t x = diff->reach[backward][k] = extend(diff, start, size, backward, distance, k);
                int32_t opposite = size.a - size.b - k, opposite_distance = distance - !backward;
                bool comparable = opposite >= -opposite_distance && opposite <= opposite_distance &&
                                  (opposite + opposite_distance) % 2 == 0;
                if (x < 0)
                    continue;
                if (comparable && x + diff->reach[!backward][opposite] >= size.a)
                    return backward ? (Point){size.a - x, size.b - (x - k)} : (Point){x, x - k};
                if (!backward && 2 * x - k > furthest.a + furthest.b)
                    furthest = (Point){x, x - k};
            }
    return furthest;
}

static void match_range(const Diff *diff, Point start, Point end) {
    for (;;) {
        while (start.a < end.a && start.b < end.b && diff->a[start.a] == diff->b[start.b])
            diff->matches[start.a++] = start.b++;
        while (start.a < end.a && start.b < end.b && diff->a[end.a - 1] == diff->b[end.b - 1])
            diff->matches[--end.a] = --end.b;
        if (start.a == end.a || start.b == end.b)
            return;
        Point middle = find_middle(diff, start, (Point){end.a - start.a, end.b - start.b});
        middle = (Point){start.a + middle.a, start.b + middle.b};
        match_range(diff, start, middle);
        start = middle;
    }
}

int32_t *new_unmatched(Arena *arena, size_t count) {
    return memset(NEW_RAW(arena, int32_t, count), 0xff, count * sizeof(int32_t));
}

void diff_match(Arena *scratch, const uint64_t *a, int32_t a_count, const uint64_t *b, int32_t b_count,
                int32_t *matches) {
    ArenaMark mark = arena_mark(scratch);
    int32_t widest = MIN(MAX_DISTANCE, a_count + b_count) + 1;
    Diff diff = {a, b, matches, {0}};
    for (int direction = 0; direction < 2; direction++)
        diff.reach[direction] = NEW_RAW(scratch, int32_t, 2 * widest + 1) + widest;
    for (int32_t i = 0; i < a_count; i++)
        matches[i] = UNMATCHED;
    match_range(&diff, (Point){0, 0}, (Point){a_count, b_count});
    arena_rewind(scratch, mark);
}
