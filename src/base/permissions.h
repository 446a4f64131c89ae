// The owner, mode and extended attributes that a new file takes over.
#pragma once

#include <sys/stat.h>

#include "base/bytes.h"
#include "base/vec.h"

typedef struct {
    const char *name;
    Bytes value;
} ExtendedAttribute;

typedef struct {
    bool replaces, has_mode;
    struct stat replaced, model; // the owner comes from the first, and the mode from the second
    Bytes access_list;           // the model's ACL, which gives the mode its meaning
    VEC(ExtendedAttribute) attributes;
} Permissions;

// The owner and attributes of the file at `target`, if there is one. The mode and ACL are those of `source`,
// or when that is NULL or no regular file, the target's too.
Permissions permissions_read(Arena *arena, const char *target, const char *source);

// Call it after the last write. What this user may not set is left out, and a set-id bit stays only with
// the user or group that it had. A failure sets errno.
bool permissions_apply(const Permissions *permissions, int descriptor);
