# First steps on a new machine, and the style checks.
BUILD_PACKAGES := gcc libc6-dev make pkg-config libelf-dev libjansson-dev liblz4-dev libzstd-dev libcmocka-dev python3
LINT_PACKAGES := clang-format clang-tidy flake8 mypy shellcheck
INSTALL_TEST_PACKAGES := cmake git
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

# $(call install-packages,NAMES) asks for the network and for root only when something is missing.
install-packages = dpkg-query -W -f '$${Status}\n' $(1) 2>&1 | grep -qv '^install ok installed$$' || exit 0; \
  $(SUDO) apt-get -qq update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y $(1)

.PHONY: setup setup-ci demo lint
setup:
	@$(call install-packages,$(BUILD_PACKAGES))

setup-ci:
	@$(call install-packages,$(BUILD_PACKAGES) $(LINT_PACKAGES) $(INSTALL_TEST_PACKAGES))

# With -j, `make setup test` must not start compiling before the packages are there.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
$(BUILD)/tablegen: | setup
endif

DEMO := samples/cubins/ushort4_local.sm_35.cubin
demo: all
	$(BUILD)/sassfix explain $(DEMO) --diff
	$(BUILD)/sassfix $(DEMO) -o $(BUILD)/demo.cubin
	$(BUILD)/sassfix verify $(DEMO) $(BUILD)/demo.cubin --on cpu

C_FILES = $(shell find include src tests samples -name '*.[ch]' | sort)
# These need CUDA's headers, so only their layout is checked.
NEEDS_CUDA = $(shell grep -lE '^.include <(cuda|cupti|nvrtc)' $(C_FILES))
TIDY_TARGETS = $(addprefix tidy/,$(filter-out $(NEEDS_CUDA) src/runtime/cupti/%,$(filter %.c,$(C_FILES))))

tidy/%: $(NAMES) $(BUILD)/generated/commands.h
	@clang-tidy --quiet $* -- $(PROJECT_CFLAGS) -Itests 2>/dev/null || { echo "clang-tidy: $*"; exit 1; }

lint:
	@clang-format --dry-run --Werror $(C_FILES)
	python3 scripts/check_layout.py
	flake8 --max-line-length 110 scripts samples tests
	mypy --strict --ignore-missing-imports --cache-dir $(BUILD)/mypy $(shell find scripts samples tests -name '*.py')
	shellcheck -x .ci/run tests/run $(shell find scripts tests -name '*.sh')
	@$(MAKE) -k --no-print-directory $(TIDY_TARGETS)
