// Says, for each register of an instruction, in which pipe and until when it is read or written.
#include "timing/latency.h"

// IMAD.WIDE and IMAD.HI work on the low halves first.
static Pipe wide_pipe(const Instruction *instruction, LocationRange operand, unsigned part, bool write) {
    bool is_pair = operand.first < LOCATION_PREDICATE && instruction->operands[operand.operand].width == 2;
    if (part)
        return PIPE_WIDE_HIGH;
    if (write)
        return is_pair && has_modifier(instruction, MOD_WIDE) ? PIPE_WIDE : PIPE_WIDE_HIGH;
    return is_pair ? PIPE_WIDE_LOW : PIPE_WIDE;
}

static bool is_read_late(const Arch *arch, const Instruction *instruction, const Traits *traits,
                         Location location) {
    if (location < LOCATION_UNIFORM)
        return arch->family >= FAMILY_MAXWELL;
    return location < LOCATION_PREDICATE && (traits->uses_proxy || instruction->opcode == OP_ULDC) &&
           instruction->opcode != OP_SYNCS && instruction->control.read_barrier != NO_BARRIER;
}

static bool is_read_at_dispatch(Opcode opcode, Location location, bool write) {
    if (location == LOCATION_CONDITION_CODE)
        return opcode == OP_IMNMX;
    return !write && (opcode == OP_VOTE || opcode == OP_ELECT);
}

// On sm_50 to sm_62, FP64 operations and LDC need their sources earlier than other asynchronous instructions:
// as early as arithmetic does, or as a shared access does.
static Pipe maxwell_source_pipe(const Arch *arch, const Instruction *instruction, Pipe usual) {
    Opcode opcode = instruction->opcode;
    if (opcode == OP_LDC ||
        (arch->sm < 60 && (opcode == OP_DSET || opcode == OP_DSETP || opcode == OP_DMNMX)))
        return PIPE_MEMORY;
    return instruction->form->unit == UNIT_FP64 ? PIPE_DOUBLE : usual;
}

Use describe_use(const Arch *arch, const Instruction *instruction, const Traits *traits,
                 LocationRange operand, unsigned part, bool write) {
    Use use = {operand.first + part, traits->pipe, AT_ISSUE};
    Opcode opcode = instruction->opcode;
    if (arch->family == FAMILY_MAXWELL && !write)
        use.pipe = maxwell_source_pipe(arch, instruction, traits->pipe);
    if (is_blackwell(arch) && instruction->form->unit == UNIT_FP64 && !write) // however slow the unit is
        use.pipe = PIPE_DOUBLE;
    if (opcode == OP_ULDC && !write)
        use.pipe = PIPE_UNIFORM_LOAD;
    if (operand.operand == GUARD_OPERAND)
        use.pipe = traits->pipe == PIPE_BRANCH ? PIPE_BRANCH : PIPE_DISPATCH;
    else if (traits->asynchronous && write)
        use.until = traits->answers_early && use.location >= LOCATION_PREDICATE ? EVENT_READ : EVENT_WRITE;
    else if (traits->asynchronous)
        use.until = is_read_late(arch, instruction, traits, use.location) ? EVENT_READ : AT_ISSUE;
    else if (write && opcode == OP_R2P && arch->family == FAMILY_VOLTA)
        use.pipe = PIPE_PAIR;
    else if (write && opcode == OP_ELECT && belongs_to_warp(use.location))
        use.pipe = PIPE_UNIFORM_MOVE;
    else if (traits->pipe == PIPE_WIDE)
        use.pipe = wide_pipe(instruction, operand, part, write);
    else if (is_read_at_dispatch(opcode, use.location, write))
        use.pipe = PIPE_DISPATCH;
    return use;
}

LocationRange hidden_reads(const Arch *arch, const Instruction *instruction) {
    (void)arch;
    if (instruction->opcode == OP_R2P && instruction->operands[0].kind == OPERAND_PREDICATES)
        return (LocationRange){LOCATION_PREDICATE, PT, 0};
    return (LocationRange){LOCATION_UNIFORM_PREDICATE, instruction->opcode == OP_UR2UP ? PT : 0, 0};
}
