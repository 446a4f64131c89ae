#include "container/container.h"
#include "support/exercise.h"
#include "support/fixtures.h"
#include "support/sass.h"
#include "support/testing.h"

enum { FIRST_UNPACKED_SIZE = 16 + 56 }; // its offset in a fatbin

static const char *const files[] = {CUBIN_FIXTURE("plain.fatbin"), CUBIN_FIXTURE("lz4.fatbin"),
                                    CUBIN_FIXTURE("zstd.fatbin"), CUBIN_FIXTURE("marker.o")};

static Container opened(Bytes image) {
    Container container;
    Error error;
    if (!container_open(test_arena(), image, &container, &error))
        fail_msg("%s", error.message);
    return container;
}

static size_t find(const Container *container, EntryKind kind, int sm) {
    VEC_EACH (entry, &container->entries)
        if (entry->kind == kind && entry->sm == sm)
            return entry - container->entries.items;
    fail_msg("no entry for sm_%d", sm);
    return 0;
}

static Bytes loaded(const Container *container, size_t entry) {
    Bytes contents;
    Error error;
    assert_true(container_load(test_arena(), container, entry, &contents, &error));
    return contents;
}

static Bytes written(const Container *container) {
    Bytes image;
    Error error;
    assert_true(container_write(test_arena(), container, &image, &error));
    return image;
}

static void replace(const Container *container, size_t entry, Bytes cubin) {
    Error error;
    assert_true(container_replace(test_arena(), container, entry, cubin, &error));
}

static void assert_refused(Bytes image, sassfix_status status, const char *cause) {
    Container container;
    Error error;
    assert_false(container_open(test_arena(), image, &container, &error));
    assert_int_equal(error.status, status);
    assert_non_null(strstr(error.message, cause));
}

static void entries_are_listed_and_unpacked(void **state) {
    (void)state;
    for (size_t file = 0; file < COUNT_OF(files); file++) {
        Container container = opened(fixture_bytes(files[file]));
        assert_int_equal(container.entries.count, 4);
        assert_int_equal(opened_cubin(loaded(&container, find(&container, ENTRY_CUBIN, 80)))->sm, 80);
        assert_int_equal(opened_cubin(loaded(&container, find(&container, ENTRY_CUBIN, 100)))->sm, 100);
        Bytes ptx = loaded(&container, find(&container, ENTRY_PTX, 90));
        assert_non_null(memmem(ptx.data, ptx.size, ".target sm_90", 13));
        assert_true(bytes_equal(written(&container), container.image));
    }
}

static void a_larger_cubin_leaves_the_other_entries_as_they_were(void **state) {
    (void)state;
    Bytes larger = fixture_bytes(CUBIN_FIXTURE("module.sm_90.cubin"));
    for (size_t file = 0; file < COUNT_OF(files); file++) {
        Container before = opened(fixture_bytes(files[file]));
        size_t replaced = find(&before, ENTRY_CUBIN, 90);
        replace(&before, replaced, larger);
        Container after = opened(written(&before));
        assert_int_equal(after.entries.count, before.entries.count);
        for (size_t entry = 0; entry < after.entries.count; entry++)
            assert_true(
                bytes_equal(loaded(&after, entry), entry == replaced ? larger : loaded(&before, entry)));
    }
}

static void a_smaller_cubin_keeps_its_slot(void **state) {
    (void)state;
    for (size_t file = 0; file < COUNT_OF(files); file++) {
        Container container = opened(fixture_bytes(files[file]));
        Bytes half = {loaded(&container, 0).data, loaded(&container, 0).size / 2};
        replace(&container, 0, half);
        Container after = opened(written(&container));
        assert_int_equal(after.image.size, container.image.size);
        assert_memory_equal(loaded(&after, 0).data, half.data, half.size);
    }
}

static void a_cubin_is_a_container_of_one(void **state) {
    (void)state;
    Container container = opened(fixture_bytes(CUBIN_FIXTURE("module.sm_35.cubin")));
    assert_int_equal(container.kind, CONTAINER_CUBIN);
    assert_int_equal(container.entries.count, 1);
    assert_int_equal(container.entries.items[0].sm, 35);
    Bytes other = fixture_bytes(CUBIN_FIXTURE("module.sm_50.cubin"));
    replace(&container, 0, other);
    assert_true(bytes_equal(written(&container), other));
}

static void code_that_awaits_the_device_link_is_marked(void **state) {
    (void)state;
    Container container = opened(fixture_bytes(CUBIN_FIXTURE("marker.rdc.o")));
    assert_true(container.entries.items[find(&container, ENTRY_CUBIN, 90)].relocatable);
    assert_false(opened(fixture_bytes(CUBIN_FIXTURE("marker.o"))).entries.items[0].relocatable);
}

static void ptx_bypasses_a_rewrite_on_gpus_without_a_cubin(void **state) {
    (void)state;
    Container container = opened(fixture_bytes(files[0]));
    assert_int_equal(container_ptx_bypass(&container, 0).fatbins, 0);
    replace(&container, 0, loaded(&container, 0));
    assert_int_equal(container_ptx_bypass(&container, 0).first_sm, 120);
    assert_int_equal(container_ptx_bypass(&container, 120).fatbins, 1);
    assert_int_equal(container_ptx_bypass(&container, 86).fatbins, 0);
    assert_int_equal(container_ptx_bypass(&container, 103).fatbins, 0);
}

static void foreign_files_are_refused(void **state) {
    (void)state;
    assert_refused((Bytes){0}, SASSFIX_BAD_INPUT, "empty");
    assert_refused(fixture_bytes(CUBIN_FIXTURE("jit.ptx")), SASSFIX_BAD_INPUT, "not a cubin");
    assert_refused((Bytes){(const uint8_t *)"!<thin>\n", 8}, SASSFIX_UNSUPPORTED, "thin archive");
    assert_refused((Bytes){(const uint8_t *)"!<arch>\n#1/12", 13}, SASSFIX_UNSUPPORTED, "BSD format");
    const char *archive = "!<arch>\nmember.o/       0           0     0     644     100       `\nshort";
    assert_refused((Bytes){(const uint8_t *)archive, strlen(archive)}, SASSFIX_BAD_INPUT, "truncated");
}

static void a_false_size_is_refused_before_it_is_allocated(void **state) {
    (void)state;
    for (size_t file = 1; file <= 2; file++) {
        Bytes image = fixture_bytes(files[file]);
        store_bytes((uint8_t *)image.data + FIRST_UNPACKED_SIZE, 8, MAX_ENTRY_BYTES + 1);
        assert_refused(image, SASSFIX_TOO_LARGE, "limit of 1 GiB");
        store_bytes((uint8_t *)image.data + FIRST_UNPACKED_SIZE, 8, MAX_ENTRY_BYTES);
        Container container = opened(image);
        Bytes contents;
        Error error;
        assert_false(container_load(test_arena(), &container, 0, &contents, &error));
        assert_int_equal(error.status, SASSFIX_BAD_INPUT);
    }
}

static void truncated_files_are_refused(void **state) {
    (void)state;
    for (size_t file = 0; file < COUNT_OF(files); file++) {
        Bytes image = fixture_bytes(files[file]);
        assert_true(exercise_container(image));
        for (size_t size = 0; size < image.size; size += 13)
            assert_false(exercise_container((Bytes){image.data, size}));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_are_listed_and_unpacked),
        cmocka_unit_test(a_larger_cubin_leaves_the_other_entries_as_they_were),
        cmocka_unit_test(a_smaller_cubin_keeps_its_slot),
        cmocka_unit_test(a_cubin_is_a_container_of_one),
        cmocka_unit_test(code_that_awaits_the_device_link_is_marked),
        cmocka_unit_test(ptx_bypasses_a_rewrite_on_gpus_without_a_cubin),
        cmocka_unit_test(foreign_files_are_refused),
        cmocka_unit_test(a_false_size_is_refused_before_it_is_allocated),
        cmocka_unit_test(truncated_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
