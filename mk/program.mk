# A development tool that puts lifting and layout under stress: see tests/program/stress_layout.c.
$(BUILD)/stress-layout: $(BUILD)/obj/tests/program/stress_layout.o $(BUILD)/obj/tests/support/edit.o \
  $(BUILD)/internal.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@
test: $(BUILD)/stress-layout

FUZZ_SEEDS_kernel = $(wildcard $(patsubst %,samples/cubins/%.sm_*,brx_ptx call_outparam printf_call recursion \
  hist8 literal_table param_struct short4_copy split_bytes ushort4_local ushort4_pack))
FUZZ_SEEDS_assembler = $(BUILD)/fuzz/listings/*
fuzz-assembler: $(BUILD)/fuzz/listings
$(BUILD)/fuzz/listings: $(BUILD)/sassfix
	mkdir -p $@
	for name in brx_ptx.sm_35 brx_ptx.sm_50 brx_ptx.sm_90 call_noinline.sm_90 printf_call.sm_50 func_pointer.sm_90; do \
	  $< dis --edit samples/cubins/$$name.cubin >$@/$$name.s || exit; done
