#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static bool fail_with_errno(Error *error, const char *action, const char *path) {
    error_set(error, SASSFIX_IO_ERROR, "%s", strerror(errno));
    error_add_context(error, "cannot %s %s", action, path);
    return false;
}

static void close_stream(void *stream) {
    fclose(stream);
}

static bool read_stream(Arena *arena, FILE *stream, const char *path, Bytes *contents, Error *error) {
    struct stat status;
    if (fstat(fileno(stream), &status))
        return fail_with_errno(error, "read", path);
    Text text = {.arena = arena};
    // One more than the size, to see the end of a regular file in one round; pipes take several.
    for (size_t step = (size_t)status.st_size + 1; !feof(stream); step = text.size + BUFSIZ) {
        if (MAX(text.size, step - 1) > MAX_FILE_BYTES)
            return FAIL(error, SASSFIX_TOO_LARGE, "%s is larger than the limit of 4 GiB", path);
        char *end = text_reserve(&text, step);
        text.size += fread(end, 1, step, stream);
        if (ferror(stream))
            return fail_with_errno(error, "read", path);
    }
    text_reserve(&text, 0);
    *contents = (Bytes){(const uint8_t *)text.data, text.size};
    return true;
}

bool file_read(Arena *arena, const char *path, Bytes *contents, Error *error) {
    Arena *owner = arena_child(arena);
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail_with_errno(error, "read", path);
    arena_defer(owner, close_stream, stream);
    bool succeeded = read_stream(arena, stream, path, contents, error);
    arena_free(owner);
    return succeeded;
}

static bool write_and_close(int descriptor, Bytes contents) {
    size_t done = 0;
    while (done < contents.size) {
        ssize_t written = write(descriptor, contents.data + done, contents.size - done);
        if (written < 0 && errno != EINTR)
            break;
        done += (size_t)MAX(written, 0);
    }
    return close(descriptor) == 0 && done == contents.size;
}

static bool write_and_rename(char *temporary, const char *target, Bytes contents, const struct stat *like,
                             bool can_be_remade) {
    int descriptor = -1;
    char *serial = temporary + strlen(temporary) - 2;
    for (unsigned attempt = 0; attempt < 100 && descriptor < 0; attempt++) {
        snprintf(serial, 3, "%02u", attempt % 100);
        descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, like ? 0600 : 0666);
        if (descriptor < 0 && errno != EEXIST)
            break;
    }
    if (descriptor < 0)
        return false;
    // Unless the blocks are reserved, ext4 holds up the rename to flush them, in case the power fails.
    if (can_be_remade)
        (void)fallocate(descriptor, 0, 0, (off_t)contents.size);
    if (write_and_close(descriptor, contents) && (!like || !chmod(temporary, like->st_mode & 07777)) &&
        !rename(temporary, target))
        return true;
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

bool file_replace(Arena *arena, const char *path, Bytes contents, const char *source, Error *error) {
    struct stat old, status;
    bool exists = !stat(path, &old);
    if (exists && !S_ISREG(old.st_mode)) { // such as /dev/stdout, which must not be replaced
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return (descriptor >= 0 && write_and_close(descriptor, contents)) ||
               fail_with_errno(error, "write", path);
    }
    char *resolved = realpath(path, NULL); // a link such as libfoo.so stays a link
    arena_defer(arena, free, resolved);
    const char *target = resolved ? resolved : path;
    bool has_mode = !stat(source ? source : target, &status) && S_ISREG(status.st_mode);
    bool can_be_remade = has_mode && !(exists && old.st_dev == status.st_dev && old.st_ino == status.st_ino);
    char *temporary = arena_printf(arena, "%s.%ld.00", target, (long)getpid());

    // An interrupt waits until the temporary file is renamed or removed.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    bool succeeded =
        write_and_rename(temporary, target, contents, has_mode ? &status : NULL, can_be_remade) ||
        fail_with_errno(error, "write", path);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return succeeded;
}
