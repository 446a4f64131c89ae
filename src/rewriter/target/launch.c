#include "rewriter/target/launch.h"

#include "program/transfer.h"
#include "rewriter/target/features.h"

// Offsets in constant bank 0; 0 for a dynamic size that is not known.
typedef struct {
    uint32_t shared_window, local_window, block_shape, grid_shape, dynamic_shared;
} DriverConstants;

static DriverConstants driver_constants(const Arch *arch) {
    static const DriverConstants families[] = {
        [FAMILY_FERMI] = {0x20, 0x24, 0x28, 0x34, 0},
        [FAMILY_KEPLER] = {0x20, 0x24, 0x28, 0x34, 0x114},
        [FAMILY_MAXWELL] = {0x0, 0x4, 0x8, 0x14, 0xfc},
        [FAMILY_VOLTA] = {0x18, 0x20, 0x0, 0xc, 0x2c},
    };
    return is_blackwell(arch) ? (DriverConstants){0x2f0, 0x2f8, 0x360, 0x370, 0x2ac} : families[arch->family];
}

enum { CLUSTER_RANK_SHIFT = 24 };
// 32768, as a float and as the upper word of a double.
enum { HUGE_FLOAT = 0x47000000, HUGE_DOUBLE = 0x40e00000 };

uint32_t local_window_constant(const Arch *arch) {
    return driver_constants(arch).local_window;
}

// Before sm_60 the windows lie in the lowest 4 GiB. Pascal keeps their upper words apart.
Value *local_window_upper_word(Function *function) {
    const Arch *arch = function->arch;
    if (arch->sm < 60)
        return immediate(function, 0);
    return bank_word(function, 0, local_window_constant(arch) + (arch->family == FAMILY_VOLTA ? 4 : 0x100));
}

uint32_t block_extent_constant(const Arch *arch, unsigned axis) {
    return driver_constants(arch).block_shape + 4 * axis;
}

uint32_t grid_extent_constant(const Arch *arch, unsigned axis) {
    return driver_constants(arch).grid_shape + 4 * axis;
}

uint32_t descriptor_constant(const Arch *arch) {
    return arch->sm >= 100 ? 0x358 : arch->sm >= 90 ? 0x208 : 0x118;
}

static const char *special_register(const Instruction *instruction) {
    bool reads_one = instruction->opcode == OP_S2R || instruction->opcode == OP_S2UR ||
                     instruction->opcode == OP_CS2R || instruction->opcode == OP_CS2UR;
    return reads_one && instruction->operands[1].kind == OPERAND_NAME
               ? modifier_name(instruction->operands[1].value)
               : "";
}

bool reads_special_register(const Inst *inst) {
    return inst->op == IR_OPAQUE && *special_register(inst->machine);
}

Window window_in_constant(const Arch *arch, uint32_t offset) {
    uint32_t shared = driver_constants(arch).shared_window, local = local_window_constant(arch);
    uint32_t bytes = arch->family == FAMILY_VOLTA ? 8 : 4;
    if (offset == local)
        return LOCAL_WINDOW;
    if (offset == shared && !features_of(arch).has_cluster_rank)
        return SHARED_WINDOW;
    return offset - shared < bytes || offset - local < bytes ? PART_OF_A_WINDOW : NO_WINDOW;
}

static Window window_named_by(const Arch *arch, const Instruction *instruction) {
    const char *name = special_register(instruction);
    if (!strcmp(name, "SR_SWINHI") && features_of(arch).has_cluster_rank)
        return SHARED_WINDOW;
    if (!strncmp(name, "SR_SWIN", strlen("SR_SWIN")) || !strncmp(name, "SR_LWIN", strlen("SR_LWIN")))
        return PART_OF_A_WINDOW;
    const Operand *constant = find_operand_of_kind(instruction, OPERAND_CONSTANT);
    return constant && !constant->bank && constant->reg == RZ && constant->ureg == URZ &&
                   window_in_constant(arch, constant->value)
               ? PART_OF_A_WINDOW
               : NO_WINDOW;
}

Window window_read_by(const Arch *arch, const Inst *inst) {
    bool hides_constant = inst->op == IR_OPAQUE || inst->op == IR_LOAD;
    return hides_constant && inst->machine ? window_named_by(arch, inst->machine) : NO_WINDOW;
}

bool reads_a_window(const Kernel *kernel) {
    VEC_EACH (instruction, &kernel->code)
        if (window_named_by(kernel->arch, instruction))
            return true;
    return false;
}

Value *build_offset_in_window(Builder *builder, Space space, Value *address) {
    const Arch *arch = builder->function->arch;
    if (space == SPACE_SHARED && features_of(arch).has_cluster_rank)
        return address;
    uint32_t window =
        space == SPACE_SHARED ? driver_constants(arch).shared_window : local_window_constant(arch);
    return build_add(builder, whole(address), negation(whole(bank_word(builder->function, 0, window))));
}

bool may_use_cluster(const Kernel *kernel) {
    VEC_EACH (instruction, &kernel->code)
        if (instruction->opcode == OP_UCGABAR_ARV || instruction->opcode == OP_UCGABAR_WAIT)
            return true;
    return kernel->function->cluster[0];
}

bool reads_thread_identity(const Inst *inst) {
    if (inst->op == IR_SPECIAL)
        return inst->control == SPECIAL_THREAD_X || inst->control == SPECIAL_LANE;
    const char *name = inst->op == IR_OPAQUE ? special_register(inst->machine) : "";
    return *name && (!strcmp(name, "SR_TID.X") || !strcmp(name, "SR_TID") || !strcmp(name, "SR_LANEID") ||
                     strstr(name, "MASK"));
}

bool reads_index(const Kernel *kernel, bool of_block, unsigned axis) {
    static const char *const names[2][3] = {{"SR_TID.X", "SR_TID.Y", "SR_TID.Z"},
                                            {"SR_CTAID.X", "SR_CTAID.Y", "SR_CTAID.Z"}};
    VEC_EACH (instruction, &kernel->code)
        if (!strcmp(special_register(instruction), names[of_block][axis]))
            return true;
    return false;
}

bool reads_shared_size(const Kernel *kernel) {
    VEC_EACH (instruction, &kernel->code)
        if (!strcmp(special_register(instruction), "SR_SMEMSZ"))
            return true;
    return false;
}

bool reads_stack_limit(const Inst *inst) {
    return inst->op == IR_OPAQUE && !strcmp(special_register(inst->machine), "SR_LMEMHIOFF");
}

bool is_copy_to_uniform(const Inst *inst) {
    return inst->op == IR_OPAQUE && inst->machine->opcode == OP_R2UR;
}

bool tests_for_huge_argument(const Function *function, const Inst *inst, bool *when_huge) {
    const Instruction *instruction = inst->machine;
    if (inst->op != IR_OPAQUE || (instruction->opcode != OP_FSETP && instruction->opcode != OP_DSETP) ||
        !(instruction->operands[2].flags & OPERAND_ABSOLUTE))
        return false;
    const Operand *limit = &instruction->operands[3];
    Bytes bank = function->source->function->constant_banks[limit->bank % CONSTANT_BANKS];
    bool is_double = instruction->opcode == OP_DSETP;
    uint32_t bits = limit->kind == OPERAND_F32 || limit->kind == OPERAND_F64 ? limit->value : 0,
             offset = limit->value + (is_double ? 4 : 0);
    if (limit->kind == OPERAND_CONSTANT && bytes_hold(bank, offset, 4))
        bits = (uint32_t)load_bytes(bank.data + offset, 4);
    *when_huge = has_modifier(instruction, MOD_GT) || has_modifier(instruction, MOD_GE) ||
                 has_modifier(instruction, MOD_GTU) || has_modifier(instruction, MOD_GEU);
    bool when_small = has_modifier(instruction, MOD_LT) || has_modifier(instruction, MOD_LE) ||
                      has_modifier(instruction, MOD_LTU) || has_modifier(instruction, MOD_LEU);
    return (*when_huge || when_small) && (int32_t)bits >= (is_double ? HUGE_DOUBLE : HUGE_FLOAT);
}

// Parameters that are indexed at run time lie above the driver's words, whatever the offset says.
static bool reads_driver_constant(const Instruction *instruction, uint32_t offset) {
    const Operand *constant = find_operand_of_kind(instruction, OPERAND_CONSTANT);
    bool is_load = instruction->opcode == OP_LDC;
    return constant && !constant->bank && constant->value == offset && (!is_load || constant->reg == RZ);
}

// A generic address in shared memory is made from the address of its window.
static bool reads_shared_window(const Arch *arch, const Instruction *instruction) {
    uint32_t window = driver_constants(arch).shared_window;
    return reads_driver_constant(instruction, window) ||
           (arch->family == FAMILY_VOLTA && reads_driver_constant(instruction, window + 4)) ||
           !strncmp(special_register(instruction), "SR_SWIN", strlen("SR_SWIN"));
}

// Blackwell has several descriptions of the launch's clusters, each with that size, and SR_CgaSize picks one.
static bool reads_dynamic_size(const Kernel *kernel) {
    uint32_t size = driver_constants(kernel->arch).dynamic_shared;
    VEC_EACH (instruction, &kernel->code)
        if ((size && reads_driver_constant(instruction, size)) ||
            !strcmp(special_register(instruction), "SR_CgaSize"))
            return true;
    return false;
}

bool may_use_shared_memory(const Kernel *kernel) {
    VEC_EACH (instruction, &kernel->code) {
        Space space;
        if ((reaches_memory(instruction, &space) && space == SPACE_SHARED) ||
            reads_shared_window(kernel->arch, instruction))
            return true;
    }
    return false;
}

bool may_use_dynamic_shared(const Kernel *kernel) {
    return reads_dynamic_size(kernel) ||
           (!kernel->function->has_only_static_shared && may_use_shared_memory(kernel));
}

bool may_wait_for_other_blocks(const Kernel *kernel, const Cfg *cfg) {
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++) {
        const Instruction *instruction = &kernel->code.items[index];
        if (block_at(cfg, index)->loop_depth && may_poll_memory(instruction))
            return true;
    }
    return may_use_cluster(kernel);
}

Value *block_extent(Function *function, unsigned axis) {
    return bank_word(function, 0, block_extent_constant(function->arch, axis));
}

Value *build_thread_index(Builder *builder, const uint32_t shape[3]) {
    Function *function = builder->function;
    unsigned width = features_of(function->arch).multiplies_in_full ? 32 : 16;
    unsigned axis = !shape[1] || shape[2] > 1 ? 2 : shape[1] > 1;
    Value *index = build_special(builder, SPECIAL_THREAD_X + axis);
    while (axis-- > 0) {
        Value *extent = shape[1] ? immediate(function, shape[axis]) : block_extent(function, axis);
        Value *coordinate = build_special(builder, SPECIAL_THREAD_X + axis);
        index = build_multiply_add(builder, field(index, 0, width, false), field(extent, 0, width, false),
                                   whole(coordinate));
    }
    return index;
}

Value *build_add_shared_window(Builder *builder, Value *offset) {
    if (!features_of(builder->function->arch).has_cluster_rank)
        return offset;
    Value *rank = build_special(builder, SPECIAL_CLUSTER_RANK);
    return build_multiply_add(builder, whole(rank), number(builder, 1U << CLUSTER_RANK_SHIFT), whole(offset));
}

bool knows_dynamic_shared_size(const Arch *arch) {
    return driver_constants(arch).dynamic_shared && !is_blackwell(arch);
}

Value *build_dynamic_shared_size(Builder *builder) {
    Function *function = builder->function;
    return build_and(builder, bank_word(function, 0, driver_constants(function->arch).dynamic_shared), ~3U);
}
