#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/compiler_outputs.h"
#include "cli/outputs.h"
#include "cli/process.h"
#include "cli/rewriting.h"
#include "cli/strict.h"
#include "cli/terminal.h"

static const Option cc_options[] = {
    {"strict", 0, NULL, "fail the build, and delete the output, when what was asked cannot be done"},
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
    print_listings(job->arena, &result, stdout);
    if (option_given(job->arguments, "verbose")) {
        print_summary(job->arena, &input, &result, false);
        print_warnings(job->arena, &input, &result);
    } else {
        print_kernel_warnings(&input, &result);
    }
    if (!option_given(job->arguments, "strict"))
        return true;
    // One source of many may lack the kernel, but a finished file should not.
    if (option_given(job->arguments, "built") && input.settings.kernels && !result.functions.count)
        return FAIL(error, SASSFIX_BAD_INPUT, "%s: no function matches '%s'", job->path,
                    input.settings.kernels);
    return check_all_was_done(job->arena, &input, &result, error);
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

// As opposed to preprocessed source, PTX or dependencies. What cannot be read is for the rewrite to report.
static bool may_be_binary(const char *path) {
    uint8_t start[64];
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return true;
    size_t size = fread(start, 1, sizeof start, stream);
    fclose(stream);
    return container_recognises((Bytes){start, size});
}

// For a failure that leaves nothing to delete.
static ExitCode give_up(const Arguments *arguments, const char *subject, const char *problem) {
    bool strict = option_given(arguments, "strict");
    print_message("%s: %s: %s", strict ? "error" : "warning", subject, problem);
    return strict ? EXIT_BAD_INPUT : EXIT_FINE;
}

static ExitCode handle_output(const Arguments *arguments, const char *path, bool must_be_binary) {
    if (!file_is_stream(path) && may_be_binary(path))
        return rewrite_output(arguments, path);
    return must_be_binary
               ? give_up(arguments, path, "not a cubin, fatbin, object, library or executable on disk")
               : EXIT_FINE;
}

static ExitCode compile_and_rewrite(Arena *arena, const Arguments *arguments, Error *error) {
    Compilation compilation = describe_compilation(arena, arguments->operands);
    VEC_EACH (output, &compilation.candidates)
        if (output->rank == 0 && !check_compiler_output(arena, arguments, output->path, error))
            return EXIT_BAD_INPUT;
    int status;
    if (!run_program(arguments->operands, &status, error))
        return EXIT_BAD_INPUT;
    if (status)
        return (ExitCode)status;
    CompilerOutputs outputs = written_outputs(arena, &compilation);
    if (!outputs.count && compilation.makes_binary)
        return give_up(arguments, arguments->operands[0],
                       "cannot find the file that it wrote; name it with -o");
    ExitCode worst = EXIT_FINE;
    VEC_EACH (output, &outputs) {
        ExitCode code =
            handle_output(arguments, output->path, compilation.makes_binary && file_is_stream(output->path));
        worst = MAX(worst, code);
    }
    return worst;
}

static ExitCode run(Arena *arena, const Arguments *arguments, Error *error) {
    Settings settings; // a mistyped option should not pass for a failed rewrite
    if (!settings_from_options(arena, arguments, &settings, error) || !settings_check(&settings, error))
        return EXIT_BAD_INPUT;
    if (!option_given(arguments, "built"))
        return compile_and_rewrite(arena, arguments, error);
    if (arguments->operand_count != 1) {
        error_set(error, SASSFIX_BAD_INPUT, "--built takes one file, after all options");
        return EXIT_BAD_INPUT;
    }
    const char *path = arguments->operands[0];
    return check_compiler_output(arena, arguments, path, error) ? handle_output(arguments, path, true)
                                                                : EXIT_BAD_INPUT;
}

const Command command_cc = {
    .name = "cc",
    .synopsis = "[OPTIONS] COMPILER [ARGS...]",
    .summary = "Run a compiler or linker, then optimise the GPU code in what it wrote",
    .options = {cc_options, rewrite_options, input_options},
    .operands = {.least = 1, .end_options = true},
    .run = run,
};
