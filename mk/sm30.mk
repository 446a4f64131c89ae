# Runs the sm_30 and sm_35 builds of the same kernels in the emulator. scripts/fetch_vendor_code.sh makes the
# corpus. cuobjdump numbers a library's cubins in order, so each sm_35 build follows its sm_30 twin.
SM30_CUBINS ?= $(VENDOR)/corpus/9.2

.PHONY: conformance-sm30
conformance-sm30: $(BUILD)/tests/conformance/compare_builds
	test -d $(SM30_CUBINS) || scripts/fetch_vendor_code.sh $(VENDOR) tools corpus
	printf '%s\n' $(SM30_CUBINS)/*.sm_3[05].cubin | sort -V | tr '\n' '\0' | xargs -0 -x -n 1000 $<
