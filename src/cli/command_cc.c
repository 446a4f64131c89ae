#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/compiler_outputs.h"
#include "cli/process.h"
#include "cli/rewriting.h"
#include "cli/terminal.h"

static const Option cc_options[] = {
    {"strict", 0, NULL, "fail the build, and delete the output, when the rewrite fails"},
    {"built", 0, NULL, "run nothing: the one argument is a file that the build has just made"},
    {"verbose", 'v', NULL, "print a summary of what changed"},
    {0},
};

typedef struct {
    Arena *arena;
    const Arguments *arguments;
    const char *path;
    ExitCode verdict;
} Rewrite;

static bool rewrite_in_place(void *context, Error *error) {
    Rewrite *job = context;
    Bytes image;
    if (!file_read(job->arena, job->path, &image, error))
        return false;
    if (!container_recognises(image)) // preprocessed source, PTX, dependencies
        return true;
    arena_free(job->arena);
    Input input;
    BatchResult result;
    if (!input_open(job->arena, job->arguments, job->path, &input, error))
        return false;
    if (!input.binary.container.entries.count)
        return true;
    if (!rewrite_input(job->arena, &input, (BatchHooks){0}, &result, error) ||
        (!bytes_equal(result.image, input.binary.container.image) &&
         !file_replace(job->arena, job->path, result.image, NULL, error)))
        return false;
    job->verdict = verification_exit_code(&result);
    if (option_given(job->arguments, "verbose")) {
        print_summary(job->arena, &input, &result, false);
        print_warnings(job->arena, &input, &result);
    } else {
        print_kernel_warnings(&input, &result);
    }
    return true;
}

static _Noreturn void rewrite_and_exit(const Arguments *arguments, const char *path) {
    Arena arena = {0};
    Rewrite job = {&arena, arguments, path, EXIT_FINE};
    Error error;
    if (!arena_guard(&arena, rewrite_in_place, &job, &error)) {
        print_message("%s: %s", option_given(arguments, "strict") ? "error" : "warning", error.message);
        job.verdict = EXIT_BAD_INPUT;
    }
    fflush(stdout);
    _exit((int)job.verdict);
}

// In a process of its own, so that the build survives even if that is killed for its memory.
static ExitCode rewrite_output(const Arguments *arguments, const char *path) {
    pid_t child = fork();
    if (!child)
        rewrite_and_exit(arguments, path);
    int status = child < 0 ? -1 : wait_for_child(child);
    bool abnormal = status < EXIT_FINE || status > EXIT_UNDECIDED;
    if (abnormal)
        print_message("%s: the rewrite ended abnormally (status %d)", path, status);
    ExitCode code = abnormal ? EXIT_BAD_INPUT : (ExitCode)status;
    if (code != EXIT_FINE && option_given(arguments, "strict")) {
        print_message("deleted %s, because of --strict", path);
        unlink(path); // or the next build would take it for finished
        return code;
    }
    if (code == EXIT_BAD_INPUT)
        print_message("going on with %s as the compiler made it", path);
    return EXIT_FINE;
}

static ExitCode run(Arena *arena, const Arguments *arguments, Error *error) {
    Settings settings; // a mistyped option should not pass for a failed rewrite
    if (!settings_from_options(arena, arguments, &settings, error) || !settings_check(&settings, error))
        return EXIT_BAD_INPUT;
    if (option_given(arguments, "built")) {
        if (arguments->operand_count == 1)
            return rewrite_output(arguments, arguments->operands[0]);
        error_set(error, SASSFIX_BAD_INPUT, "--built takes one file, after all options");
        return EXIT_BAD_INPUT;
    }
    CompilerOutputs outputs = possible_outputs(arena, arguments->operands);
    int status;
    if (!run_program(arguments->operands, &status, error))
        return EXIT_BAD_INPUT;
    if (status)
        return (ExitCode)status;
    ExitCode worst = EXIT_FINE;
    VEC_EACH (output, &outputs) {
        ExitCode code = was_written(output) ? rewrite_output(arguments, output->path) : EXIT_FINE;
        worst = MAX(worst, code);
    }
    return worst;
}

const Command command_cc = {
    .name = "cc",
    .synopsis = "[OPTIONS] COMPILER [ARGS...]",
    .summary = "Run a compiler or linker, then optimise the GPU code in what it wrote",
    .options = {cc_options, rewrite_options, input_options},
    .operands = {.least = 1, .end_options = true},
    .run = run,
};
