// Lifting, editing and layout together: code moves, and every address must follow it.
#include "decoder/section.h"
#include "encoder/parse.h"
#include "program/layout.h"
#include "program/read.h"
#include "support/edit.h"
#include "support/sass.h"
#include "support/testing.h"

static Instruction parsed(const Kernel *kernel, const char *text) {
    Instruction instruction;
    Error error;
    assert_true(parse_instruction(kernel->arch, text, 0, test_parts(), &instruction, NULL, &error));
    return instruction;
}

static Kernel *lifted(int sm, const CubinFunction *function) {
    Kernel *kernel = NEW(test_arena(), Kernel, 1);
    Error error;
    if (!kernel_read(test_arena(), arch_find(sm), function, kernel, &error))
        fail_msg("%s", error.message);
    return kernel;
}

// Commits, and then shows what the bytes say.
static Kernel *through_bytes(Edit *edit) {
    assert_true(edit_commit(edit));
    return lifted(edit->kernel->arch->sm, sass_cubin_of(edit->kernel)->functions.items);
}

static Kernel *with_nop(Kernel *kernel, int32_t index, void (*insert)(Edit *, int32_t, const Instruction *)) {
    Edit edit = edit_begin(test_arena(), kernel);
    Instruction nop = parsed(kernel, "NOP");
    insert(&edit, index, &nop);
    return through_bytes(&edit);
}

static void assert_refused(int sm, const CubinFunction *function, const char *reason) {
    Kernel kernel;
    Error error;
    assert_false(kernel_read(test_arena(), arch_find(sm), function, &kernel, &error));
    if (!strstr(error.message, reason))
        fail_msg("refused because: %s", error.message);
}

static CubinFunction *function_of(int sm, const char *text) {
    return sass_cubin(sm, text)->functions.items;
}

static void labels_follow_edits_in_every_family(void **state) {
    (void)state;
    const int architectures[] = {30, 35, 50, 70, 90};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        const char *text = "MOV R0, R1; top: MOV R2, R3; @P0 BRA top; @P1 BRA end; MOV R4, R5; end: EXIT";
        Kernel *kernel = sass_kernel(architectures[i], text);
        Edit edit = edit_begin(test_arena(), kernel);
        Instruction before = parsed(kernel, "MOV R6, R6"), after = parsed(kernel, "MOV R7, R7");
        edit_delete(&edit, 1);
        edit_insert_before(&edit, 5, &before);
        edit_insert_after(&edit, 4, &after);
        edit_insert_after(&edit, 4, &before);
        assert_sass(through_bytes(&edit), "MOV R0, R1; top: @P0 BRA top; @P1 BRA end; MOV R4, R5; MOV R7, R7;"
                                          "MOV R6, R6; end: MOV R6, R6; EXIT");
    }
}

static void a_branch_to_a_bundle_names_its_control_word(void **state) {
    (void)state;
    Instructions code;
    decode_section(test_arena(), arch_find(50), function_of(50, "BRA end; NOP; NOP; end: EXIT")->code, &code);
    assert_int_equal(code.items[3].origin, 0x28);
    assert_int_equal(code.items[0].operands[1].value, 0x20);
    assert_int_equal(section_index_at(arch_find(50), &code, 0x20), 3);
    assert_int_equal(section_index_at(arch_find(50), &code, 0x24), -1);
    assert_int_equal(section_index_at(arch_find(50), &code, 0x40), -1);
}

static void a_deleted_instruction_hands_on_its_waits(void **state) {
    (void)state;
    Kernel *kernel = sass_kernel(90, "[s=1 wait=2] MOV R0, R1; [s=1 wait=4] EXIT");
    Edit edit = edit_begin(test_arena(), kernel);
    edit_delete(&edit, 0);
    edit_commit(&edit);
    assert_string_equal(sass_text_with_controls(kernel), "[s=1 wait=2,4] EXIT;\n");
    assert_int_equal(kernel->code.items[0].marks, INSTRUCTION_AFTER_GAP);
}

static void the_join_flag_survives_every_edit(void **state) {
    (void)state;
    const char *text = "SSY end; @P0 LDL.S R0, [R1]; MOV.S R0, R2; end: EXIT";
    Kernel *kernel = sass_kernel(35, text);
    Edit edit = edit_begin(test_arena(), kernel);
    Instruction replacement = parsed(kernel, "MOV R0, R3");
    edit_delete(&edit, 1);
    edit_replace(&edit, 2, &replacement);
    assert_sass(through_bytes(&edit), "SSY end; @P0 NOP.S; MOV.S R0, R3; end: EXIT");
    assert_sass(with_nop(sass_kernel(35, text), 2, edit_insert_after),
                "SSY end; @P0 LDL.S R0, [R1]; MOV R0, R2; NOP; NOP.S; end: EXIT");
}

static void a_return_address_moves_and_an_equal_constant_does_not(void **state) {
    (void)state;
    Kernel *kernel =
        sass_kernel(90, "MOV R4, 0x40; STS [R0], R4; MOV R4, 0x40; CALL.REL.NOINC 0x60; MOV R5, 0x40; EXIT;"
                        "RET.REL.NODEC R4 0x0");
    assert_sass(with_nop(kernel, 3, edit_insert_before),
                "MOV R4, 0x40; STS [R0], R4; MOV R4, back; NOP; CALL.REL.NOINC f;"
                "back: MOV R5, 0x40; EXIT; f: RET.REL.NODEC R4 0x0");
}

static void a_call_returns_to_what_is_inserted_after_it(void **state) {
    (void)state;
    Kernel *kernel =
        sass_kernel(80, "@P0 BRA back; MOV R4, back; CALL.REL.NOINC f; back: EXIT; f: RET.REL.NODEC R4 0x0");
    assert_sass(with_nop(kernel, 2, edit_insert_after),
                "@P0 BRA end; MOV R4, back; CALL.REL.NOINC f; back: NOP; end: EXIT; f: RET.REL.NODEC R4 0x0");
}

static void a_subroutine_may_load_its_own_return_address(void **state) {
    (void)state;
    Kernel *kernel = sass_kernel(
        90, "CALL.REL.NOINC 0x20; EXIT; MOV R0, 0x10; IMAD.MOV.U32 R10, RZ, RZ, R0; RET.REL.NODEC R10 0x0");
    assert_sass(with_nop(kernel, 0, edit_insert_before),
                "NOP; CALL.REL.NOINC f; back: EXIT; f: MOV R0, back; IMAD.MOV.U32 R10, RZ, RZ, R0; "
                "RET.REL.NODEC R10 0x0");
}

static void external_calls_keep_their_program_counter(void **state) {
    (void)state;
    const char *rest = "IADD3 R20, P0, P1, -R20, R11, R8; CALL.ABS.NOINC R2; back: EXIT";
    Kernel *kernel =
        sass_kernel(80, arena_printf(test_arena(), "NOP; LEPC R8; MOV R11, back; MOV R20, 0x10; %s", rest));
    assert_sass(with_nop(kernel, 1, edit_insert_before),
                arena_printf(test_arena(), "NOP; NOP; LEPC R8; MOV R11, back; MOV R20, 0x20; %s", rest));
    kernel = sass_kernel(90, "LEPC R20, back; CALL.ABS.NOINC R2; back: EXIT");
    assert_sass(with_nop(kernel, 0, edit_insert_after), "LEPC R20, back; NOP; CALL.ABS.NOINC R2; back: EXIT");
}

static void doubtful_addresses_are_refused(void **state) {
    (void)state;
    assert_refused(
        90, function_of(90, "MOV R4, 0x30; MOV R6, 0x30; CALL.REL.NOINC f; EXIT; f: RET.REL.NODEC R4 0x0"),
        "return address");
    assert_refused(90,
                   function_of(90, "CALL.REL.NOINC f; EXIT; f: @P0 BRA b; MOV R4, 0x10; RET.REL.NODEC R4 0x0;"
                                   "b: MOV R4, 0x10; @P1 BRA c; NOP; c: RET.REL.NODEC R4 0x0"),
                   "return address or a constant");
    assert_refused(90, function_of(90, "MOV R20, 0x20; CALL.REL.NOINC R6 0x0; EXIT"), "indirect call");
    assert_refused(50, function_of(50, "PRET back; BRX R6; back: EXIT"), "indirect call");
    assert_refused(80, function_of(80, "LEPC R8; EXIT"), "not part of a call");
    assert_refused(50, function_of(50, "BRX R6; EXIT"), "jump table");

    CubinFunction *function = function_of(90, "EXIT; RET.REL.NODEC R4 0x0");
    VEC_PUSH(test_arena(), &function->subroutines, (Subroutine){"f", 0x10, 0x10});
    assert_refused(90, function, "never called");
    function->code = (Bytes){memset(NEW(test_arena(), uint8_t, 16), 0xff, 16), 16};
    assert_refused(90, function, "unknown instruction at 0x0");
    function->code.size = 16 * ((size_t)MAX_KERNEL_INSTRUCTIONS + 1); // refused before any is read
    assert_refused(90, function, "limit");
}

static void append_to_bank(CubinFunction *function, uint32_t word) {
    Bytes *bank = &function->constant_banks[2];
    uint8_t *bytes = NEW(test_arena(), uint8_t, bank->size + 4);
    store_bytes(mempcpy(bytes, bank->data, bank->size), 4, word);
    *bank = (Bytes){bytes, bank->size + 4};
}

static void a_jump_table_ends_where_other_data_begins(void **state) {
    (void)state;
    const char *form = "%s SHL R0, R0, 0x2; LDC R0, c[0x2][R0]; BRX R0; .targets a, b\n a: %s; b: EXIT";
    const char *bounds[][2] = {{"", "MOV R1, c[0x2][0x8]"}, {"IMNMX.U32 R0, R0, 0x1, PT;", "MOV R1, R2"}};
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        CubinFunction *function =
            function_of(50, arena_printf(test_arena(), form, bounds[i][0], bounds[i][1]));
        append_to_bank(function, 0x30); // a constant that looks like one more target
        Kernel *moved = with_nop(lifted(50, function), 0, edit_insert_before);
        assert_sass(moved, arena_printf(test_arena(), form,
                                        arena_printf(test_arena(), "NOP; %s", bounds[i][0]), bounds[i][1]));
        assert_int_equal(load_bytes(moved->function->constant_banks[2].data + 8, 4), 0x30);
    }
}

static void a_clamp_with_an_addition_bounds_a_jump_table(void **state) {
    (void)state;
    CubinFunction *function =
        function_of(90, "VIADDMNMX.U32 R0, R0, R3, 0x1, PT; IMAD.SHL.U32 R0, R0, 0x4, RZ;"
                        "LDC R4, c[0x2][R0]; BRX R4; .targets a, b\n a: NOP; b: EXIT");
    append_to_bank(function, 0x40);
    assert_int_equal(lifted(90, function)->jump_tables.items->targets.count, 2);
}

static void a_jump_tables_entry_may_be_loaded_before_a_conditional(void **state) {
    (void)state;
    const char *form = "%s; SHL R0, R0, 0x2; LDC R0, c[0x2][R0]; @P0 BRA join; %s; join: BRX R0; .targets a, "
                       "b\n a: %s; b: EXIT";
    for (int sm = 35; sm <= 50; sm += 15) {
        CubinFunction *function =
            function_of(sm, arena_printf(test_arena(), form, "NOP", "MOV R4, R5", "NOP"));
        assert_sass(with_nop(lifted(sm, function), 0, edit_insert_before),
                    arena_printf(test_arena(), form, "NOP; NOP", "MOV R4, R5", "NOP"));
    }
    // Another value may reach the branch: from before the load, from the conditional, or from a case.
    const char *others[][3] = {
        {"@P1 BRA join", "NOP", "NOP"}, {"NOP", "MOV R0, R5", "NOP"}, {"NOP", "NOP", "@P1 BRA join"}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_refused(
            50, function_of(50, arena_printf(test_arena(), form, others[i][0], others[i][1], others[i][2])),
            "jump table");
}

static void code_that_a_jump_table_may_hide_is_refused(void **state) {
    (void)state;
    assert_refused(
        50,
        function_of(50,
                    "SHL R0, R0, 0x2; LDC R0, c[0x2][R0]; BRX R0; .targets a\n a: EXIT; MOV R1, R2; EXIT"),
        "hides");
}

static void layout_maps_offsets_and_counts_registers(void **state) {
    (void)state;
    Kernel *kernel = sass_kernel(90, "MOV R0, R1; MOV R2, R3; MOV R4, R5; EXIT");
    Edit edit = edit_begin(test_arena(), kernel);
    Instruction load = parsed(kernel, "LDS.128 R8, [R0]"), move = parsed(kernel, "MOV R4, R6");
    edit_delete(&edit, 0);
    edit_replace(&edit, 1, &load);
    edit_replace(&edit, 2, &move);
    edit_commit(&edit);
    FunctionUpdate update;
    Error error;
    assert_true(kernel_layout(test_arena(), kernel, &update, &error));
    const OffsetPair survivors[] = {{0x20, 0x10}, {0x30, 0x20}},
                     places[] = {{0, 0}, {0x10, 0}, {0x20, 0x10}, {0x30, 0x20}};
    assert_int_equal(update.instructions.count, COUNT_OF(survivors));
    assert_memory_equal(update.instructions.items, survivors, sizeof survivors);
    assert_memory_equal(update.places.items, places, sizeof places);
    assert_true(update.changed.count == 1 && update.changed.items[0] == 0x20);
    assert_int_equal(update.resources.registers, 11 + 3);
    assert_int_equal(update.code.size % 128, 0);

    // Its word does not show this, and cannot.
    own_parts(&kernel->code.items[1], test_parts())->operands[0].flags |= OPERAND_ABSOLUTE;
    assert_false(kernel_layout(test_arena(), kernel, &update, &error));
    kernel->code.items[1] = parsed(kernel, "MOV R253, R0");
    assert_false(kernel_layout(test_arena(), kernel, &update, &error));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_follow_edits_in_every_family),
        cmocka_unit_test(a_branch_to_a_bundle_names_its_control_word),
        cmocka_unit_test(a_deleted_instruction_hands_on_its_waits),
        cmocka_unit_test(the_join_flag_survives_every_edit),
        cmocka_unit_test(a_return_address_moves_and_an_equal_constant_does_not),
        cmocka_unit_test(a_call_returns_to_what_is_inserted_after_it),
        cmocka_unit_test(a_subroutine_may_load_its_own_return_address),
        cmocka_unit_test(external_calls_keep_their_program_counter),
        cmocka_unit_test(doubtful_addresses_are_refused),
        cmocka_unit_test(a_jump_table_ends_where_other_data_begins),
        cmocka_unit_test(a_clamp_with_an_addition_bounds_a_jump_table),
        cmocka_unit_test(a_jump_tables_entry_may_be_loaded_before_a_conditional),
        cmocka_unit_test(code_that_a_jump_table_may_hide_is_refused),
        cmocka_unit_test(layout_maps_offsets_and_counts_registers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
