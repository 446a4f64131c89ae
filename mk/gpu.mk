# These need a GPU that runs sm_90 code. `make bench WORKLOADS='hist16 gain16'` takes a subset.
BENCH_OUTPUT ?= $(BUILD)/bench

.PHONY: gpu-tools test-gpu bench
gpu-tools: all $(BUILD)/tests/gpu/time_versions $(BUILD)/stress-layout

test-gpu: gpu-tools
	python3 scripts/test_gpu.py --build $(BUILD) $(WORKLOADS)

bench: gpu-tools
	python3 scripts/bench.py --build $(BUILD) --output $(BENCH_OUTPUT) $(WORKLOADS)
