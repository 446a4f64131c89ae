// Words of the frame become values.
#include "rewriter/passes/stack/pressure.h"
#include "rewriter/passes/stack/relocate.h"
#include "rewriter/passes/stack/selection.h"

static uint32_t word_at(const FrameAccess *access, uint32_t place, unsigned part) {
    return start_of(access, place) / 4 + part;
}

static void load_from_variables(FrameEdit *edit, const FrameAccess *load, Value **loaded) {
    Selection selection = selection_begin(&edit->offsets, load);
    for (unsigned part = 0; part < words_of(load); part++) {
        Value *leaves[MAX_SELECTED_PLACES];
        for (uint32_t place = 0; place < place_count(load); place++)
            leaves[place] = read_variable(edit->variables, word_at(load, place, part));
        loaded[part] = build_selection(&selection, leaves);
    }
}

// The tests run `lead` places ahead of the moves, so that a move need not wait for its predicate.
static void store_to_variables(FrameEdit *edit, const FrameAccess *store, unsigned lead) {
    Builder builder = builder_before(edit->frame->function, store->inst);
    Index index = build_index(&edit->offsets, store);
    Value *tests[MAX_SELECTED_PLACES] = {0};
    for (uint32_t place = 0, tested = 0; place < place_count(store); place++) {
        for (; tested < MIN(place + lead, place_count(store)); tested++)
            tests[tested] = build_place_test(&builder, store, index, tested);
        for (unsigned part = 0; part < words_of(store); part++)
            write_variable_if(edit, &builder, word_at(store, place, part), whole(tests[place]),
                              stored_word(store, part));
    }
}

static void edit_for_registers(FrameEdit *edit, const FrameAccess *access, void *pressures) {
    uint32_t first = access->first / 4;
    if (!memchr(edit->is_variable + first, true, words_of(access)))
        return;
    Value *loaded[MAX_ACCESS_WORDS];
    if (is_indexed(access) && access->is_store)
        store_to_variables(edit, access, MAX(free_predicates(pressures, access), 1U));
    else if (is_indexed(access))
        load_from_variables(edit, access, loaded);
    for (unsigned part = 0; !is_indexed(access) && part < words_of(access); part++)
        if (!edit->is_variable[first + part])
            loaded[part] = leave_on_stack(edit->frame, access, part);
        else if (access->is_store)
            store_to_variable(edit, access, part);
        else
            loaded[part] = build_loaded_bytes(
                edit->frame, access, read_variable(edit->variables, first + part), access->first % 4);
    replace_access(edit->frame, access, loaded);
}

void move_to_registers(const Frame *frame, const bool *is_moved, const Pressures *pressures) {
    bool moves_array = false;
    VEC_EACH (array, &frame->arrays)
        moves_array |= is_moved[array->first_word];
    edit_accesses(frame, is_moved, moves_array, edit_for_registers, (void *)pressures);
}
