#include "container/machine_code.h"
#include "support/testing.h"

enum { START = 0x10000, MOST_VALUES = 16 };

typedef struct {
    HostOperand wanted;
    uint64_t values[MOST_VALUES];
    size_t count;
} Seen;

static void collect(void *context, HostOperand meaning, uint64_t value) {
    Seen *seen = context;
    if (meaning == seen->wanted && seen->count < MOST_VALUES)
        seen->values[seen->count++] = value;
}

#define CODE(text)                                                                                           \
    { (const uint8_t *)(text), sizeof(text) - 1 }

static Seen x86_64(Bytes code, HostOperand wanted) {
    Seen seen = {.wanted = wanted};
    x86_64_visit_operands(code, START, (OperandVisitor){collect, &seen});
    return seen;
}

// Each is followed by a load. Its address comes out right only if the first instruction's length did.
static void x86_64_lengths_are_right(void **state) {
    (void)state;
    static const Bytes instructions[] = {
        CODE("\xf3\x0f\x1e\xfa"),                         // endbr64
        CODE("\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00"), // a long nop
        CODE("\x66\xb8\x8b\x05"),                         // mov ax, 0x58b
        CODE("\x48\xb8\x8b\x05\x00\x00\x00\x00\x8b\x05"), // movabs
        CODE("\xe8\x00\x00\x8b\x05"),                     // call
        CODE("\x0f\x84\x00\x00\x8b\x05"),                 // je
        CODE("\xf7\x44\x24\x08\x00\x00\x8b\x05"),         // test dword [rsp+8], ...
        CODE("\xf7\xd8"),                                 // neg eax
        CODE("\xf6\xc1\x05"),                             // test cl, 5
        CODE("\x66\x0f\x3a\x0f\xc1\x05"),                 // palignr
        CODE("\x66\x0f\x38\x00\xc1"),                     // pshufb
        CODE("\xc5\xf8\x77"),                             // vzeroupper
        CODE("\xc4\xe3\x7d\x18\xc1\x01"),                 // vinsertf128
        CODE("\x62\xf1\x7c\x48\x10\x47\x05"),             // vmovups zmm0, [rdi+0x140]
    };
    static const uint8_t load[] = {0x8b, 0x05, 0x00, 0x01, 0x00, 0x00};
    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        uint8_t code[32];
        size_t size = instructions[i].size + sizeof load;
        memcpy(mempcpy(code, instructions[i].data, instructions[i].size), load, sizeof load);
        Seen seen = x86_64((Bytes){code, size}, HOST_ADDRESS);
        assert_int_equal(seen.count, 1);
        assert_int_equal(seen.values[0], START + size + 0x100);
    }
}

static void x86_64_operands_are_told_apart(void **state) {
    (void)state;
    Bytes compare = CODE("\x81\x3d\xf0\xff\xff\xff\x50\xed\x55\xba"); // cmp dword [rip-16], 0xba55ed50
    assert_int_equal(x86_64(compare, HOST_ADDRESS).values[0], START + 10 - 16);
    assert_int_equal(x86_64(compare, HOST_NUMBER).count, 0);
    assert_int_equal(x86_64((Bytes)CODE("\xbf\x00\x20\x40\x00"), HOST_NUMBER).values[0], 0x402000);
    assert_int_equal(x86_64((Bytes)CODE("\x8b\x04\xc5\x00\x20\x40\x00"), HOST_NUMBER).values[0], 0x402000);
    Bytes after_data = CODE("\xe8\x48\x8d\x05\x00\x01\x00\x00");
    assert_int_equal(x86_64(after_data, HOST_ADDRESS).values[0], START + 8 + 0x100);
}

static void aarch64_addresses_are_put_together(void **state) {
    (void)state;
    static const uint32_t words[] = {
        0xd0000001, // adrp x1, 0x12000
        0x90ffffe2, // adrp x2, 0xc000
        0xf9400c20, // ldr x0, [x1, #0x18]
        0x3dc00840, // ldr q0, [x2, #0x20]
        0x91048c21, // add x1, x1, #0x123
        0xf9400420, // ldr x0, [x1, #8], where x1 is no longer a page
        0x10000803, // adr x3, .+0x100
        0xd2840004, // movz x4, #0x2000
        0xf2a00804, // movk x4, #0x40, lsl #16
    };
    static const uint64_t expected[][4] = {[HOST_ADDRESS] = {0x12018, 0xc020, 0x12123, START + 24 + 0x100},
                                           [HOST_PAGE] = {0x12000, 0xc000},
                                           [HOST_NUMBER] = {0x402000}};
    for (HostOperand meaning = HOST_ADDRESS; meaning <= HOST_NUMBER; meaning++) {
        Seen seen = {.wanted = meaning};
        aarch64_visit_operands((Bytes){(const uint8_t *)words, sizeof words}, START,
                               (OperandVisitor){collect, &seen});
        assert_memory_equal(seen.values, expected[meaning], sizeof expected[meaning]);
        assert_true(seen.count <= COUNT_OF(expected[meaning]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_64_lengths_are_right),
        cmocka_unit_test(x86_64_operands_are_told_apart),
        cmocka_unit_test(aarch64_addresses_are_put_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
