#include "base/permissions.h"

#include <errno.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

// `data` is NULL when the file has no such attribute.
static Bytes read_attribute(Arena *arena, const char *path, const char *name) {
    ssize_t size = getxattr(path, name, NULL, 0);
    uint8_t *value = arena_alloc_raw(arena, MAX(size, 1), 1);
    if (size > 0)
        size = getxattr(path, name, value, size);
    return size < 0 ? (Bytes){0} : (Bytes){value, size};
}

// Signatures are of the old contents. Capabilities were granted to one program, and do not pass to another.
static bool carries_over(const char *name, bool same_program) {
    if (!strcmp(name, "security.capability"))
        return same_program;
    return strcmp(name, ACCESS_LIST) != 0 && strcmp(name, "security.ima") != 0 &&
           strcmp(name, "security.evm") != 0;
}

static void read_attributes(Arena *arena, const char *path, Permissions *permissions) {
    bool same_program = permissions->model.st_dev == permissions->replaced.st_dev &&
                        permissions->model.st_ino == permissions->replaced.st_ino;
    if (listxattr(path, NULL, 0) <= 0)
        return;
    char *names = arena_alloc_raw(arena, XATTR_LIST_MAX, 1);
    ssize_t size = listxattr(path, names, XATTR_LIST_MAX);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        ExtendedAttribute attribute = {names + at, read_attribute(arena, path, names + at)};
        if (attribute.value.data && carries_over(attribute.name, same_program))
            VEC_PUSH(arena, &permissions->attributes, attribute);
    }
}

static bool is_regular(const char *path, struct stat *status) {
    return path && !stat(path, status) && S_ISREG(status->st_mode);
}

Permissions permissions_read(Arena *arena, const char *target, const char *source) {
    Permissions permissions = {0};
    const char *model = is_regular(source, &permissions.model) ? source : target;
    permissions.has_mode = is_regular(model, &permissions.model);
    permissions.replaces = is_regular(target, &permissions.replaced);
    if (permissions.has_mode)
        permissions.access_list = read_attribute(arena, model, ACCESS_LIST);
    if (permissions.replaces)
        read_attributes(arena, target, &permissions);
    return permissions;
}

// As opposed to a full or failing disk. EINVAL is for an id that this user namespace does not map.
static bool is_not_allowed(void) {
    return errno == EPERM || errno == EACCES || errno == ENOTSUP || errno == EINVAL;
}

static bool set_attribute(int descriptor, const char *name, Bytes value) {
    return !fsetxattr(descriptor, name, value.data, value.size, 0) || is_not_allowed();
}

// Only root can give a file away, but a member of its group can keep that.
static bool set_owner(int descriptor, const struct stat *old) {
    return !fchown(descriptor, old->st_uid, old->st_gid) ||
           (is_not_allowed() && (!fchown(descriptor, (uid_t)-1, old->st_gid) || is_not_allowed()));
}

// The order matters: a change of owner clears set-id bits and capabilities, and a read-only mode or ACL
// forbids setting attributes.
bool permissions_apply(const Permissions *permissions, int descriptor) {
    if (!permissions->has_mode)
        return true;
    struct stat now;
    if ((permissions->replaces && !set_owner(descriptor, &permissions->replaced)) || fstat(descriptor, &now))
        return false;
    VEC_EACH (attribute, &permissions->attributes)
        if (!set_attribute(descriptor, attribute->name, attribute->value))
            return false;
    if (permissions->replaces) // what the folder's default ACL gave it, the old file may not have had
        fremovexattr(descriptor, ACCESS_LIST);
    if (permissions->access_list.data && !set_attribute(descriptor, ACCESS_LIST, permissions->access_list))
        return false;
    mode_t mode = permissions->model.st_mode & ALLPERMS;
    if (now.st_uid != permissions->model.st_uid)
        mode &= ~S_ISUID;
    if (now.st_gid != permissions->model.st_gid)
        mode &= ~S_ISGID;
    return !fchmod(descriptor, mode) || is_not_allowed();
}
