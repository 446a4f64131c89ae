/* libsassfix: rewrites and decodes NVIDIA GPU binaries. */
#ifndef SASSFIX_H
#define SASSFIX_H

#ifdef __cplusplus
extern "C" {
#endif

#define SASSFIX_API __attribute__((visibility("default")))

typedef enum {
    SASSFIX_OK,
    SASSFIX_BAD_INPUT,   /* truncated, foreign or malformed */
    SASSFIX_UNSUPPORTED, /* well formed, but beyond what sassfix understands */
    SASSFIX_TOO_LARGE,   /* past a stated limit */
    SASSFIX_NO_MEMORY,
    SASSFIX_IO_ERROR,
    SASSFIX_NO_DEVICE,   /* no GPU can load the code */
    SASSFIX_DEVICE_ERROR /* the driver or a launch failed */
} sassfix_status;

typedef struct {
    sassfix_status status;
    char message[512]; /* one line that names the cause */
} sassfix_error;

#ifdef __cplusplus
}
#endif

#endif
