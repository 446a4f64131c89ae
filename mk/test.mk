# Tests: tests/AREA/test_*.c are cmocka programs, and tests/AREA/test_*.sh drive the built command.
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/*/test_*.c tests/*/*/test_*.c)))
TEST_SCRIPTS := $(sort $(wildcard tests/*/test_*.sh))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/support/*.c))
SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

$(BUILD)/obj/tests/%.o: PROJECT_CFLAGS += -Itests

$(BUILD)/test_support.a: $(TEST_SUPPORT)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/test_support.a $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

.PHONY: test test-sanitized
test: all $(TEST_PROGRAMS)
	SASSFIX=$(abspath $(BUILD)/sassfix) tests/run $(TEST_PROGRAMS) $(TEST_SCRIPTS)

test-sanitized:
	$(MAKE) test BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZERS)'
