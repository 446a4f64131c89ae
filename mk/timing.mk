# `make record-timing` measures the distances between instructions anew, on an sm_90 GPU: see docs/hazards.md.
TIMING := tests/timing/hardware

.PHONY: record-timing timing-host
record-timing: $(BUILD)/tests/gpu/probe_timing
	$< >$(BUILD)/timing.txt
	cp $(BUILD)/timing.txt $(TIMING)/sm_90.txt

timing-host:
	$(NVCC) -cubin -arch=sm_90 $(TIMING)/host.cu -o $(TIMING)/host.sm_90.cubin

# So that the probe cannot fall out of step with the rest unnoticed.
test: $(BUILD)/tests/gpu/probe_timing
