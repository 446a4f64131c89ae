#include "rewriter/target/linked_callees.h"

#include "program/read.h"
#include "program/transfer.h"
#include "rewriter/target/calls.h"
#include "rewriter/target/launch.h"

// Every kernel reads its callees anew, so these keep the time linear.
enum { MAX_CALLEES = 32, MAX_CALLEE_BYTES = 256 << 10 };

typedef struct {
    const CubinFunction *items[MAX_CALLEES];
    size_t count, bytes;
} Callees;

static bool add_callee(Callees *callees, const CubinFunction *function) {
    for (size_t i = 0; i < callees->count; i++)
        if (callees->items[i] == function)
            return true;
    callees->bytes += function->code.size;
    if (callees->count == MAX_CALLEES || callees->bytes > MAX_CALLEE_BYTES)
        return false;
    callees->items[callees->count++] = function;
    return true;
}

static bool add_callees_of(Callees *callees, const Cubin *cubin, const Kernel *caller) {
    VEC_EACH (instruction, &caller->code) {
        if (transfer_of(instruction) != TRANSFER_EXTERNAL_CALL)
            continue;
        const Relocation *relocation = relocation_at(&caller->function->relocations, instruction->origin);
        if (!relocation)
            return false;
        const CubinSymbol *symbol = &cubin->symbols.items[relocation->symbol];
        if (symbol->kind == SYMBOL_CODE ? !add_callee(callees, &cubin->functions.items[symbol->owner])
                                        : !driver_callee(relocation).kind)
            return false;
    }
    return true;
}

// A poll counts outside a loop too, because the loop may be the caller's.
static bool is_plain(const Kernel *callee) {
    VEC_EACH (instruction, &callee->code)
        if (may_poll_memory(instruction))
            return false;
    return !may_use_shared_memory(callee) && !may_use_dynamic_shared(callee) && !reads_shared_size(callee) &&
           !may_use_cluster(callee);
}

bool are_callees_plain(Arena *arena, const Cubin *cubin, const Kernel *kernel) {
    Callees callees = {0};
    Arena *scratch = arena_child(arena);
    bool are_plain = add_callees_of(&callees, cubin, kernel);
    for (size_t i = 0; are_plain && i < callees.count; i++) {
        Kernel callee;
        Error error;
        are_plain = kernel_read(scratch, kernel->arch, callees.items[i], &callee, &error) &&
                    is_plain(&callee) && add_callees_of(&callees, cubin, &callee);
    }
    arena_free(scratch);
    return are_plain;
}
