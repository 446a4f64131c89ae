# `make fuzz-NAME` builds tests/fuzz/fuzz_NAME.c with libFuzzer, ASan and UBSan, and runs it; `make fuzz` runs
# each in turn. FUZZ_SEEDS_NAME lists its first inputs. Findings land in build/fuzz/findings.
FUZZ_SECONDS ?= 600
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_CC ?= clang

FUZZ_SEEDS_cubin = $(wildcard tests/fixtures/cubin/*.cubin samples/cubins/coop_groups.*)
FUZZ_SEEDS_fatbin = $(wildcard tests/fixtures/cubin/*.fatbin)
FUZZ_SEEDS_host = $(FUZZ_BUILD)/hosts/*
fuzz-host: $(FUZZ_BUILD)/hosts
$(FUZZ_BUILD)/hosts: tests/container/make_hosts.sh
	tests/container/make_hosts.sh $@

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/test_support.a $(BUILD)/internal.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

.PHONY: fuzz
fuzz: $(FUZZ_NAMES:%=fuzz-%)

fuzz-%:
	$(MAKE) $(FUZZ_BUILD)/fuzz_$* BUILD=$(FUZZ_BUILD) CC='$(FUZZ_CC)' CPPFLAGS=-DSASSFIX_FUZZING \
	  CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link'
	mkdir -p $(FUZZ_BUILD)/corpus/$* $(FUZZ_BUILD)/findings
	$(if $(FUZZ_SEEDS_$*),cp $(FUZZ_SEEDS_$*) $(FUZZ_BUILD)/corpus/$*)
	$(FUZZ_BUILD)/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=30 \
	  -artifact_prefix=$(FUZZ_BUILD)/findings/$*- $(FUZZ_BUILD)/corpus/$*
