# make fuzz          runs each target under libFuzzer for FUZZ_SECONDS of CPU time; FUZZ='dns http1' picks
# make fuzz-corpus   packs the best of what those runs have found into tests/fuzz/corpus
# make replay        gives the committed cases to the same targets, in this build; part of make test

FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ ?= $(FUZZ_TARGETS)
FUZZ_SECONDS ?= 600
FUZZ_MAIN := tests/fuzz/replay.c

# clang's check of pointer arithmetic refuses NULL + 0, which ends each empty list. gcc's, in the replay, does not.
FUZZING := BUILD=$(BUILD)/fuzz CC=clang STATIC=no HARDENING=-fPIE FUZZ_MAIN= LDFLAGS=-fsanitize=fuzzer \
	CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=pointer-overflow -fno-sanitize-recover=all'

fuzzers_of = $(1:%=$(BUILD)/tests/fuzz/fuzz_%)

# A target's IN_PLACE_OF lines say which functions it replaces. No target may call the others here.
FORBIDDEN := socket connect getaddrinfo fork kill helper_spawn
REPLACED = $(shell sed -n 's/^IN_PLACE_OF(\(.*\));$$/\1/p' $(patsubst $(BUILD)/%.o,%.c,$(filter %.o,$^)))

$(call fuzzers_of,$(FUZZ_TARGETS)): %: %.o $(call objects_of,tests/fuzz/support.c $(FUZZ_MAIN)) $(ARCHIVES)
	$(LINK) -o $@ $(LINKED) $(LIBS) $(call libs_of,libarchive libbrotlidec) \
		$(foreach name,$(sort $(REPLACED) $(FORBIDDEN)),-Wl,--wrap=$(name)) \
		$(foreach name,$(filter-out $(REPLACED),$(FORBIDDEN)),-Wl,--defsym=__wrap_$(name)=fuzz_forbidden)

$(call fuzzers_of,policy yaml http1 http2 keeper): $(BUILD)/tests/fuzz/policies.o
$(call fuzzers_of,http1 http2): $(BUILD)/tests/fuzz/egress_harness.o
$(call fuzzers_of,readers): $(call objects_of,$(wildcard tests/fuzz/readers_*.c))

.PHONY: fuzz fuzz-corpus fuzzers replay

fuzzers: $(call fuzzers_of,$(FUZZ))

fuzz fuzz-corpus:
	@sh tools/install-packages build fuzz
	@$(MAKE) -s $(JOBS) $(FUZZING) fuzzers
	@$(PYTHON) tests/fuzz/run.py $(if $(filter fuzz,$@),fuzz --seconds $(FUZZ_SECONDS),pack) $(BUILD)/fuzz $(FUZZ)

replay: fuzzers
	@$(PYTHON) tests/fuzz/run.py replay $(BUILD) $(FUZZ)
