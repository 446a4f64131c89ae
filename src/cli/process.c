#include "cli/process.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_STATUS_BASE = 128 };

int wait_for_child(pid_t child) {
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return SIGNAL_STATUS_BASE;
    return WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

bool run_program(char **command, int *status, Error *error) {
    pid_t child;
    int cause = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
    if (cause)
        return FAIL(error, SASSFIX_IO_ERROR, "cannot run %s: %s", command[0], strerror(cause));
    *status = wait_for_child(child);
    return true;
}

static void do_nothing(int number) {
    (void)number;
}

void survive_signal(int number) {
    signal(number, do_nothing);
}
