# The decoder's fuzzer starts from the instructions of the table tests. A first byte of Z is sm_90, 2 is sm_50
# and # is sm_35.
FUZZ_SEEDS_decoder = $(FUZZ_BUILD)/instructions/*
fuzz-decoder: $(FUZZ_BUILD)/instructions
$(FUZZ_BUILD)/instructions: $(wildcard tests/isa/*.[ch])
	mkdir -p $@
	grep -hoP '"\K[@A-Z][^"<]* [^"<]*(?=",)' $^ | sed 'h; s/^/Z/p; g; s/^/2/p; g; s/^/#/' | split -l 1 -a 3 - $@/
