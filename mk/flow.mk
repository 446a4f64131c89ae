# A development tool that puts lifting and layout under stress: see tests/flow/stress_layout.c.
$(BUILD)/stress-layout: $(BUILD)/obj/tests/flow/stress_layout.o $(BUILD)/internal.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@
test: $(BUILD)/stress-layout
