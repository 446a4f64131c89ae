#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "support/sass.h"
#include "support/testing.h"

#define ACCESS_LIST "system.posix_acl_access"

enum { OTHER_USER = 12345, OTHER_GROUP = 23456 };

// The kernel's form of "user::rw- user:12345:rw- group::--- mask::rw- other::---".
static const uint32_t access_list[] = {2,   0x60001, ~0U, 0x60002, OTHER_USER, 0x4,
                                       ~0U, 0x60010, ~0U, 0x20,    ~0U};

// Each sync and rename, in order.
static char events[64];
static int sync_failure;

static void record(const char *event) {
    snprintf(events + strlen(events), sizeof events - strlen(events), "%s ", event);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they stand in for the C library's.
int fsync(int descriptor) {
    struct stat status;
    record(!fstat(descriptor, &status) && S_ISDIR(status.st_mode) ? "folder" : "file");
    errno = sync_failure;
    return sync_failure ? -1 : 0;
}

int renameat(int old_folder, const char *old_name, int new_folder, const char *new_name) {
    record("rename");
    return (int)syscall(SYS_renameat2, old_folder, old_name, new_folder, new_name, 0);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static int enter_new_folder(void **state) {
    *state = arena_printf(test_arena(), P_tmpdir "/test_file.XXXXXX");
    events[0] = '\0';
    sync_failure = 0;
    return !mkdtemp(*state) || chdir(*state);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int remove_folder(void **state) {
    return nftw(*state, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static Error failure;

static bool put(const char *path, const char *text, const char *source) {
    return file_replace(test_arena(), path, (Bytes){(const uint8_t *)text, strlen(text)}, source, &failure);
}

static void assert_holds(const char *path, const char *text) {
    Bytes contents;
    assert_true(file_read(test_arena(), path, &contents, &failure));
    assert_string_equal((const char *)contents.data, text);
}

static struct stat status_of(const char *path) {
    struct stat status = {0};
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

static void the_file_is_synced_before_the_rename_and_the_folder_after(void **state) {
    (void)state;
    assert_true(put("out", "new", NULL));
    assert_string_equal(events, "file rename folder ");
}

static void a_disk_that_is_full_at_the_sync_loses_nothing(void **state) {
    assert_true(put("out", "old", NULL));
    sync_failure = ENOSPC;
    assert_false(put("out", "new", NULL));
    assert_non_null(strstr(failure.message, strerror(ENOSPC)));
    assert_holds("out", "old");
    assert_int_equal(unlink("out"), 0);
    assert_int_equal(rmdir(*state), 0); // so no temporary file is left
    assert_int_equal(mkdir(*state, 0700), 0);
}

static void links_stay_links(void **state) {
    (void)state;
    assert_int_equal(mkdir("sub", 0700) | symlink("sub/second", "first") | symlink("made", "sub/second"), 0);
    assert_true(put("first", "old", NULL));
    assert_int_equal(link("sub/made", "cached"), 0);
    assert_true(put("first", "new", NULL));
    assert_true(S_ISLNK(status_of("first").st_mode) && S_ISLNK(status_of("sub/second").st_mode));
    assert_holds("sub/made", "new");
    assert_holds("cached", "old");
    assert_int_equal(symlink("loop", "loop"), 0);
    assert_false(put("loop", "new", NULL));
    assert_true(S_ISLNK(status_of("loop").st_mode));
}

static void the_longest_name_works(void **state) {
    (void)state;
    const char *name = arena_printf(test_arena(), "%0*d", NAME_MAX, 0);
    assert_true(put(name, "new", NULL));
    assert_holds(name, "new");
}

static void attributes_and_access_lists_are_kept(void **state) {
    (void)state;
    char value[sizeof access_list];
    assert_true(put("in", "old", NULL) && put("plain", "old", NULL));
    if (setxattr("in", "user.origin", "build", 5, 0) ||
        setxattr("in", ACCESS_LIST, access_list, sizeof access_list, 0))
        skip();
    assert_true(put("in", "new", "in") && put("out", "new", "in"));
    assert_int_equal(getxattr("in", "user.origin", value, sizeof value), 5);
    assert_int_equal(getxattr("in", ACCESS_LIST, value, sizeof value), sizeof value);
    assert_memory_equal(value, access_list, sizeof value);
    // Without the list, the mode would open the copy to the whole group.
    assert_int_equal(getxattr("out", ACCESS_LIST, value, sizeof value), sizeof value);
    assert_int_equal(setxattr(".", "system.posix_acl_default", access_list, sizeof access_list, 0), 0);
    assert_true(put("plain", "new", NULL));
    assert_int_equal(getxattr("plain", ACCESS_LIST, value, sizeof value), -1);
}

static void assert_owned(const char *path, uid_t user, gid_t group, mode_t mode) {
    struct stat status = status_of(path);
    assert_int_equal(status.st_uid, user);
    assert_int_equal(status.st_gid, group);
    assert_int_equal(status.st_mode & ALLPERMS, mode);
}

static void set_id_bits_stay_only_with_their_owner(void **state) {
    (void)state;
    assert_true(put("theirs", "old", NULL) && put("mine", "old", NULL));
    if (chown("theirs", OTHER_USER, OTHER_GROUP))
        skip();
    assert_int_equal(chmod("theirs", 06755) | chmod("mine", 06755), 0);
    assert_true(put("theirs", "new", "theirs") && put("copy", "new", "theirs"));
    assert_owned("theirs", OTHER_USER, OTHER_GROUP, 06755);
    assert_owned("copy", geteuid(), getegid(), 0755);

    // A user who may not give the file back, first in a read-only folder.
    assert_int_equal(chmod(".", 0755) | seteuid(OTHER_USER), 0);
    bool written = put("mine", "new", NULL);
    assert_int_equal(seteuid(getuid()), 0);
    assert_false(written);
    assert_non_null(strstr(failure.message, "folder"));
    assert_holds("mine", "old");
    assert_int_equal(chmod(".", 0733) | seteuid(OTHER_USER), 0);
    written = put("mine", "new", NULL);
    assert_int_equal(seteuid(getuid()), 0);
    assert_true(written);
    assert_owned("mine", OTHER_USER, getegid(), 02755);
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(the_file_is_synced_before_the_rename_and_the_folder_after),
        IN_NEW_FOLDER(a_disk_that_is_full_at_the_sync_loses_nothing),
        IN_NEW_FOLDER(links_stay_links),
        IN_NEW_FOLDER(the_longest_name_works),
        IN_NEW_FOLDER(attributes_and_access_lists_are_kept),
        IN_NEW_FOLDER(set_id_bits_stay_only_with_their_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
