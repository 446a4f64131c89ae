// The texts are nvdisasm's, and so are the roles, apart from what its charts leave out.
#include "base/bytes.h"
#include "decoder/decode.h"
#include "decoder/print.h"
#include "encoder/parse.h"
#include "support/sass.h"
#include "support/testing.h"
#include "support/word_cases.h"

typedef struct {
    uint64_t bits;
    const char *text, *roles;
} Case;

static const Case common_cases[] = {
    {0x5c98078000870002, "MOV R2, R8", "R2 <- R8"},
    {0x5c10800000870402, "IADD R2.CC, R4, R8", "R2 CC <- R4 R8"},
    {0x5c12080000870402, "IADD.X R2, -R4, R8", "R2 <- R4 R8 CC"},
    {0x3811000000870402, "IADD R2, R4, 0x8.NEG", "R2 <- R4"},
    {0x5c13000000870402, "IADD.PO R2, R4, R8", "R2 <- R4 R8"},
    {0x39c8027fff170a02, "IADD3 R2, -R10, 0xffff1, R4", "R2 <- R4 R10"},
    {0x5cc0038880a70d0c, "IADD3 R12, R13.H0, R10, R7.H0", "R12 <- R7 R10 R13"},
    {0x5bd8038018870402, "LEA.HI P0, R2, R4, R136, R7, 0x1", "R2 P0 <- R4 R7 R136"},
    {0x5c21038000870402, "IMNMX R2, R4, R8, PT", "R2 <- R4 R8"},
    {0x5c219b8000870402, "IMNMX.XHI R2.CC, R4, R8, PT", "R2 CC <- R4 R8 CC"},
    {0x5b6b0b8000870407, "ISETP.NE.X.AND P0, PT, R4, R8, PT", "P0 <- R4 R8 CC"},
    {0x5c40300000870402, "LOP.AND.NZ P0, R2, R4, R8", "R2 P0 <- R4 R8"},
    {0x3847010000870402, "LOP.AND R2, R4, 0x8.INV", "R2 <- R4"},
    {0x5cf8064000870402, "SHF.R.U64 R2, R4, R8, R12", "R2 <- R4 R8 R12"},
    {0x36f0060101070402, "BFI R2, R4, 0x1010, R12", "R2 <- R4 R12"},
    {0x53f0060000870402, "BFI R2, R4, R12, c[0x0][0x20]", "R2 <- R4 R12"},
    {0x5b30061800870402, "XMAD.PSL.CBCC R2, R4.H1, R8.H1, R12", "R2 <- R4 R8 R12"},
    {0x36020608fff70402, "XMAD.U16.S16 R2, R4, -0x7001, R12", "R2 <- R4 R12"},
    {0x5a40860000870402, "IMAD.U32.U32.HI R2.CC, R4, R8, R12", "R2 CC <- R4 R8 R12"},
    {0x1000000000870402, "IMAD32I.U32.U32 R2, R4, 0x8, R2", "R2 <- R2 R4"},
    {0x38e8000000570402, "P2R R2, PR, R4, 0x5", "R2 <- R4 P0 P2"},
    {0x38f0000000570400, "R2P PR, R4, 0x5", "P0 P2 <- R4"},
    {0x5cf0000000870400, "R2P PR, R4, R8", "P0 P1 P2 P3 P4 P5 P6 <- R4 R8 P0 P1 P2 P3 P4 P5 P6"},
    {0x50a0038000070d0f, "CSETP.NEU.AND P1, PT, CC, PT", "P1 <- CC"},
    {0x5c5b100000870402, "FADD.FTZ R2, -R4, |R8|", "R2 <- R4 R8"},
    {0x3858203f80070402, "FADD R2, R4, 1.NEG", "R2 <- R4"},
    {0x0c03f80000070402, "FFMA32I R2, R4, 1, R2", "R2 <- R2 R4"},
    {0x5b70060000870402, "DFMA R2, R4, R8, R12", "R2 R3 <- R4 R5 R8 R9 R12 R13"},
    {0x5b84038000870407, "DSETP.GT.AND P0, PT, R4, R8, PT", "P0 <- R4 R5 R8 R9"},
    {0x5080000000670402, "MUFU.RCP64H R2, R4", "R2 <- R4"},
    {0x5ca8000000870b02, "F2F.F64.F32 R2, R8", "R2 R3 <- R8"},
    {0x5ca8048000870a02, "F2F.F32.F32.FLOOR R2, R8", "R2 <- R8"},
    {0x5cb0018000871f02, "F2I.S64.F64.TRUNC R2, R8", "R2 R3 <- R8 R9"},
    {0x5cb8000000872e02, "I2F.F32.S64 R2, R8", "R2 <- R8 R9"},
    {0x5ce0040000870602, "I2I.U32.U16 R2, R8.H1", "R2 <- R8"},
    {0x5ce0060000872202, "I2I.U32.S8 R2, R8.B3", "R2 <- R8"},
    {0x3a6f066060870402, "VMNMX.MIN R2, R4, R8, R12", "R2 <- R4 R8 R12"},
    {0x217b7fa000570404, "VADD.S8.S16 R4, R4.B2, -0x5, RZ", "R4 <- R4"},
    {0x217b7faffff70404, "VADD.S8.S16 R4, R4.B2, -0xffff, RZ", "R4 <- R4"},
    {0x5f03060880070402, "VMAD.S8.S16 R2, R4, 0x8800, R12", "R2 <- R4 R12"},
    {0x50f3006060870402, "VSETP.F.S32.S16.AND P0, P2, R4, 0x608, P0", "P0 P2 <- R4 P0"},
    {0xef95003001070402, "LDC.64 R2, c[0x3][R4+0x10]", "R2 R3 <- R4"},
    {0xeed6200001070408, "LDG.E.128 R8, [R4+0x10]", "R8 R9 R10 R11 <- R4 R5"},
    {0xef4c100001070402, "LDS.U.32 R2, [R4+0x10]", "R2 <- R4"},
    {0xef520ffffff70402, "STL.U16 [R4+-0x1], R2", "<- R2 R4"},
    {0xa0b0000000070408, "ST.E.64 [R4], R8, P0", "<- R4 R5 R8 R9 P0"},
    {0xed05000000870408, "ATOM.E.ADD.U64 R8, [R4], R8", "R8 R9 <- R4 R5 R8 R9"},
    {0xeef3000000870402, "ATOM.E.CAS.64 R2, [R4], R8, R10", "R2 R3 <- R4 R5 R8 R9 R10 R11"},
    {0xeef4000000870402, "ATOM.CAS R2, [R4], R8, RZ", "R2 <- R4 R8"},
    {0xee40000000870402, "ATOMS.CAS R2, [R4], R8, R9", "R2 <- R4 R8 R9"},
    {0xebf9000000370402, "RED.E.ADD.F32.FTZ.RN [R4], R2", "<- R2 R4 R5"},
    {0xc03c0007a1070820, "TEX.DC R32, R8, R16, 0x0, 2D, 0xf", "R32 R33 R34 R35 <- R8 R9 R16"},
    {0xdeb80062a1070820, "TEX.B.LL R32, R8, R16, 0x0, 2D, 0x5", "R32 R33 <- R8 R9 R16 R17"},
    {0xdcb80000a1070820, "TLD.LL R32, R8, R16, 0x0, 2D, 0x1", "R32 <- R8 R9 R16"},
    {0xde380001a1070820, "TXD R32, R8, R16, 0x0, 2D, 0x3", "R32 R33 <- R8 R9 R16 R17 R18 R19"},
    {0xd830000281070820, "TEXS R40, R32, R8, R16, 0x0, 2D, RGBA", "R32 R33 R40 R41 <- R8 R16"},
    {0xda00000ff1070820, "TLDS.LZ RZ, R32, R8, R16, 0x0, 1D, R", "R32 <- R8 R16"},
    {0xda00000ffff70820, "TLDS.LZ RZ, R32, R8, 0x0, 1D, R", "R32 <- R8"},
    {0xdf48000780470820, "TXQ R32, R8, TEX_HEADER_DIMENSION, 0x0, 0xf", "R32 R33 R34 R35 <- R8"},
    {0xeb10140600670820, "SULD.D.2D.128.IGN R32, [R8], R40", "R32 R33 R34 R35 <- R8 R9 R40"},
    {0xead0142001070820, "SUATOM.D.1D.CAS.U64.IGN R32, [R8], R16, R40", "R32 R33 <- R8 R16 R17 R18 R19 R40"},
    {0xe24000000387000f, "BRA 0x48", "<-"},
    {0xe24000000380000d, "@P0 BRA CC.NEU, 0x48", "<- P0 CC"},
    {0xe25000000007040f, "BRX R4", "<- R4"},
    {0xe2500fffff07040f, "BRX R4 -0x10", "<- R4"},
    {0xe290000003800000, "SSY 0x48", "<-"},
    {0xe260000003800040, "CAL 0x48", "<-"},
    {0xf0f800000008000f, "@!P0 SYNC", "<- P0"},
    {0xe30000000007000f, "EXIT", "<-"},
    {0x50b0000000070f00, "NOP", "<-"},
    {0xf0c8000002170002, "S2R R2, SR_TID.X", "R2 <-"},
    {0xf0f0000034170006, "DEPBAR.LE SB5, 0x1, {2,1}", "<-"},
    {0xf0a81b8000070000, "BAR.SYNC 0x0", "<-"},
    {0x50d9238000070002, "VOTE.ANY R2, P1, PT", "R2 P1 <-"},
    {0xef17007cf0170402, "SHFL.BFLY PT, R2, R4, 0x1, 0x1f", "R2 <- R4"},
    {0x5c98008000870002, "MOV R2, R8, 0x1", "R2 <- R2 R8"},
    {0x50f8004cc0671005, "FSWZADD.NDV R5, R16, R6, ZPPPZPPP", "R5 <- R6 R16"},
    {0xef10060000870402, "SHFL.IDX P0, R2, R4, R8, R12", "R2 P0 <- R4 R8 R12"},
};

static const Case pascal_cases[] = {
    {0x5d14000000870402, "HADD2.MRG_H0 R2, R4, R8", "R2 <- R2 R4 R8"},
    {0x7a00003c2f070402, "HADD2 R2, R4, 1, -1", "R2 <- R4"},
    {0x53f9860000870402, "IDP.2A.LO.U16.S8 R2, R4, R8, R12", "R2 <- R4 R8 R12"},
    {0xebf9000000670402, "RED.E.ADD.F64.RN [R4], R2", "<- R2 R3 R4 R5"},
    {0xc0000002a1070820, "TEX P0, R32, R8, R16, 0x0, 2D, 0x5", "R32 R33 P0 <- R8 R9 R16"},
};

static void common_forms_round_trip(void **state) {
    (void)state;
    for (const Case *each = common_cases; each < common_cases + COUNT_OF(common_cases); each++) {
        assert_word(50, (Word){.low = each->bits}, each->text, each->roles);
        assert_word(62, (Word){.low = each->bits}, each->text, each->roles);
        assert_mutants_encode(61, (Word){.low = each->bits}, 1000);
    }
}

static void later_forms_are_unknown_on_sm_50(void **state) {
    (void)state;
    for (const Case *each = pascal_cases; each < pascal_cases + COUNT_OF(pascal_cases); each++) {
        assert_word(61, (Word){.low = each->bits}, each->text, each->roles);
        assert_unknown_word(50, (Word){.low = each->bits});
    }
}

static void video_multiplies_print_whole_types_only_on_pascal(void **state) {
    (void)state;
    Word word = {.low = 0x5f67006060870402};
    assert_word(53, word, "VMAD.PO R2, R4, R8, R0", "R2 <- R0 R4 R8");
    assert_word(60, word, "VMAD.S32.S32.PO R2, R4, R8, R0", "R2 <- R0 R4 R8");
}

static void words_without_a_known_meaning_are_unknown(void **state) {
    (void)state;
    static const uint64_t words[] = {
        0x5c10100000870402, // IADD with a stray bit
        0xe24000000007002f, // BRA to an address in a constant
        0xc038000021070820, // TEX of no channel
        0xde380007c1070820, // TXD in three dimensions
        0xeef0000000170402, // CAS on a misaligned pair
    };
    for (const uint64_t *bits = words; bits < words + COUNT_OF(words); bits++)
        assert_unknown_word(61, (Word){.low = *bits});
}

static void reuse_flags_show_where_the_instruction_has_them(void **state) {
    (void)state;
    static const struct {
        int sm;
        uint8_t flags, kept;
        uint64_t bits;
        const char *text;
    } cases[] = {
        {50, 7, 7, 0x5b30061800870402, "XMAD.PSL.CBCC R2, R4.H1.reuse, R8.H1.reuse, R12.reuse"},
        {50, 6, 4, 0x5c58000000870402, "FADD R2, R4, R8.reuse"},
        {50, 2, 2, 0x53f0060000870402, "BFI R2, R4, R12.reuse, c[0x0][0x20]"},
        {50, 7, 0, 0x5080000000670402, "MUFU.RCP64H R2, R4"},
        {50, 2, 0, 0x5ca8000000870b02, "F2F.F64.F32 R2, R8"},
        {60, 2, 2, 0x5ca8000000870b02, "F2F.F64.F32 R2, R8.reuse"},
        {50, 1, 1, 0xda00000ffff70820, "TLDS.LZ.T RZ, R32, R8, 0x0, 1D, R"},
        {50, 2, 2, 0xda00000ffff70820, "TLDS.LZ.P RZ, R32, R8, 0x0, 1D, R"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Arch *arch = arch_find(cases[i].sm);
        Instruction instruction;
        assert_true(decode_instruction(arch, (Word){.low = cases[i].bits}, 8, test_parts(), &instruction));
        instruction.control.reuse = cases[i].flags;
        char text[MAX_INSTRUCTION_TEXT];
        print_instruction(arch, &instruction, NULL, text);
        assert_string_equal(text, cases[i].text);
        assert_true(parse_instruction(arch, text, 8, test_parts(), &instruction, NULL, &(Error){0}));
        assert_int_equal(instruction.control.reuse, cases[i].kept);
    }
}

static Operand third_operand(uint64_t bits) {
    Instruction instruction;
    assert_true(decode_instruction(arch_find(50), (Word){.low = bits}, 8, test_parts(), &instruction));
    return instruction.operands[2];
}

// Their text hides this, and the passes and the emulator rely on it.
static void immediates_hold_their_real_value(void **state) {
    (void)state;
    assert_int_equal((int32_t)third_operand(0x39c8027fff170a02).value, -15);     // IADD3 with 0xffff1
    assert_int_equal((int32_t)third_operand(0x5f03060880070402).value, -0x7800); // VMAD.S8.S16 with 0x8800
    assert_int_equal(third_operand(0x36000608fff70402).value, 0x8fff);           // XMAD.U16.U16
    assert_true(third_operand(0x3811000000870402).flags & OPERAND_NEGATED);      // IADD with 0x8.NEG
    assert_int_equal(third_operand(0x217b7fa000570404).value, 5);                // VADD with -0x5
    assert_true(third_operand(0x217b7fa000570404).flags & OPERAND_NEGATED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(common_forms_round_trip),
        cmocka_unit_test(later_forms_are_unknown_on_sm_50),
        cmocka_unit_test(video_multiplies_print_whole_types_only_on_pascal),
        cmocka_unit_test(words_without_a_known_meaning_are_unknown),
        cmocka_unit_test(reuse_flags_show_where_the_instruction_has_them),
        cmocka_unit_test(immediates_hold_their_real_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
