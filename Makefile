# make            build into build/
# make install    install beneath $(DESTDIR)$(PREFIX)
# make deb, dist  a Debian package, or an archive of the last commit, in build/
# make demo, test, test-real, test-vm, test-guards, fuzz, bench, lint    each first installs the packages that it lacks

VERSION := 0.1.0
RELEASED := d6705b9304989752666e6c529b287c91f55817a1
PREFIX ?= /usr/local
BUILD ?= build
PKG_CONFIG ?= pkg-config
CC_FOR_BUILD ?= cc
PYTHON ?= /usr/bin/python3
JOBS := -j$(shell nproc)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wformat=2 -Wshadow -Wconversion -Wvla -Wmissing-prototypes \
	-Wno-psabi -Wno-unused-parameter -Wno-missing-field-initializers $(if $(WERROR),-Werror)
FORTIFY := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
ZERO_INIT := -ftrivial-auto-var-init=zero
ZERO_INIT += $(shell $(CC) $(ZERO_INIT) -E -x c /dev/null >/dev/null 2>&1 || \
	echo -enable-trivial-auto-var-init-zero-knowing-it-will-be-removed-from-clang) # before clang 16
HARDENING := $(FORTIFY) -fstack-protector-strong -fstack-clash-protection $(ZERO_INIT) \
	-fPIE -ffunction-sections -fdata-sections

cflags_of = $(shell $(PKG_CONFIG) --cflags $1 2>/dev/null | sed 's/-I/-isystem /g')
libs_of = $(shell $(PKG_CONFIG) --libs $1)
HAVE_LLHTTP := $(shell $(PKG_CONFIG) --exists 'libllhttp >= 9.2.1' 2>/dev/null && echo yes)
HTTP1_LIBS = $(if $(HAVE_LLHTTP),$(call libs_of,libllhttp),-lhttp_parser)

DEFINES := -std=gnu17 -D_GNU_SOURCE -DCORDON_VERSION='"$(VERSION)"' -I. -I$(BUILD) \
	$(if $(HAVE_LLHTTP),-DHAVE_LLHTTP) \
	$(call cflags_of,jansson inih libnl-3.0 libevent_core openssl libnghttp2 libarchive $(if $(HAVE_LLHTTP),libllhttp))
COMPILE = $(CC) $(DEFINES) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections $(LDFLAGS)

include groups.mk

FILTER_SOURCES := $(wildcard runtime/lib/isolate/filters/*.c)
PROFILES := $(sort $(wildcard profiles/*.ini profiles/*/*.ini))
HELPERS := $(foreach row,$(HELPER_GROUPS),$(BUILD)/libexec/cordon/cordon-$(firstword $(subst :, ,$(row))))
HOOKS := $(addprefix $(BUILD)/libexec/cordon/hooks/,getenv.so sitecustomize.py node.cjs example.sh samples.sh module.py mcp_client.py)
MANUAL := $(patsubst %,docs/%.md,commands agents testing scanning vetting serve troubleshooting journal limits projects \
	images inspect mcp browser watching remote)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
LIGHT := jansson inih yaml-0.1 zlib libmd libcap libnl-3.0 libevent_core
LIBS = -pie $(call libs_of,$(LIGHT) openssl libnghttp2 ncursesw) $(HTTP1_LIBS)

# Loading shared libraries is a third of a warm exec, so the two programs that every command
# waits for are linked statically where the archives exist, and so is the GUI driver, which has to run
# in any image. STATIC=no is for distributions.
NEVER_CALLED := getaddrinfo getservbyname getprotobyname getprotobynumber # they need shared NSS
STATIC_LIBS = -static-pie $(call libs_of,--static $(LIGHT)) \
	-Wl,--undefined=abort $(foreach name,$(NEVER_CALLED),-Wl,--wrap=$(name),--defsym=__wrap_$(name)=abort)
STATIC ?= $(shell echo 'int main(void) { return 0; }' | \
	$(CC) -fPIE -x c - -o /dev/null $(STATIC_LIBS) 2>/dev/null && echo yes)
$(BUILD)/bin/cordon $(addprefix $(BUILD)/libexec/cordon/cordon-,keeper pilot): \
	LIBS = $(if $(filter yes,$(STATIC)),$(STATIC_LIBS),-pie $(call libs_of,$(LIGHT)))
$(BUILD)/libexec/cordon/cordon-image $(BUILD)/libexec/cordon/cordon-verdict $(UNIT_TESTS): \
	LIBS += $(call libs_of,libarchive libbrotlidec)
$(UNIT_TESTS): LIBS += $(call libs_of,cmocka)

objects_of = $(patsubst %.c,$(BUILD)/%.o,$1)
archives_of = $(1:%=$(BUILD)/lib%.a)
program_of = $(call objects_of,$(FOLDER_$1)/main.c $(EXTRA_SOURCES)) $(call archives_of,$(call beneath,$1))
ARCHIVES := $(call archives_of,$(GROUPS))
LINKED = $(filter %.o,$^) -Wl,--start-group $(filter %.a,$^) -Wl,--end-group

.PHONY: all install uninstall deb dist clean demo test test-deb test-guards test-real test-vm unit sanitized released bench lint layers format
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/bin/cordon $(HELPERS) $(HOOKS)

$(BUILD)/bin/cordon: $(call program_of,cli)
$(foreach row,$(HELPER_GROUPS),$(eval $(BUILD)/libexec/cordon/cordon-$(firstword $(subst :, ,$(row))): \
	$(call program_of,$(lastword $(subst :, ,$(row))))))
$(UNIT_TESTS): %: %.o $(BUILD)/tests/unit/support.o $(ARCHIVES)

$(BUILD)/bin/cordon $(HELPERS) $(UNIT_TESTS):
	@mkdir -p $(@D)
	$(LINK) -o $@ $(LINKED) $(LIBS)

$(foreach group,$(GROUPS),$(eval $(call archives_of,$(group)): \
	$(call objects_of,$(filter-out %/main.c,$(call sources_of,$(group))))))
$(call archives_of,policy): $(BUILD)/generated/builtin.o

$(ARCHIVES):
	@rm -f $@
	$(AR) qcs $@ $^

# It is loaded into other people's programs, so it takes neither CFLAGS nor a sanitizer.
$(BUILD)/libexec/cordon/hooks/getenv.so: runtime/guest/hooks/getenv.c runtime/lib/wire/sensitive_paths.h
	@mkdir -p $(@D)
	$(CC) $(DEFINES) $(WARNINGS) $(HARDENING) -O2 -fPIC -shared -Wl,-z,relro,-z,now -o $@ $<

$(BUILD)/libexec/cordon/hooks/%: runtime/guest/hooks/%
	install -D -m 644 $< $@

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/generated/builtin.o: $(BUILD)/generated/builtin.c
	$(COMPILE) -c -o $@ $<

$(BUILD)/generated/builtin.c: tools/embed-profiles $(PROFILES)
	@mkdir -p $(@D)
	sh tools/embed-profiles $(PROFILES) >$@

$(BUILD)/runtime/api/internal/pull_commits.o: runtime/guest/pull.sh
$(BUILD)/runtime/guest/envd/contexts.o: runtime/guest/envd/kernel.py runtime/guest/envd/kernel.cjs

$(BUILD)/runtime/lib/isolate/seccomp.o: $(BUILD)/generated/filters.h

$(BUILD)/generated/filters.h: $(FILTER_SOURCES) runtime/lib/isolate/filters/filters.h runtime/lib/isolate/seccomp.h
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) -std=gnu17 -D_GNU_SOURCE -I. $(WARNINGS) -o $(@D)/compile-filters \
		$(FILTER_SOURCES) $(shell pkg-config --cflags --libs libseccomp)
	$(@D)/compile-filters >$@

$(BUILD)/cordon.1: tools/make-manual $(MANUAL)
	sh $< cordon 1 'run untrusted code in sandboxes' $(MANUAL) >$@

$(BUILD)/cordon-policy.5: tools/make-manual docs/policy.md docs/network.md
	sh $< cordon-policy 5 'what a sandbox may see and reach' $(filter %.md,$^) >$@

# The completions are written by the program, so a build for another processor goes without.
SHARE = $(DESTDIR)$(PREFIX)/share
COMPLETIONS := bash:bash-completion/completions/cordon fish:fish/vendor_completions.d/cordon.fish \
	zsh:zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_cordon
USER_UNITS = $(DESTDIR)$(PREFIX)/$(if $(filter /usr,$(PREFIX)),lib,share)/systemd/user
MANUAL_PAGES := $(if $(shell command -v lowdown),cordon.1 cordon-policy.5)

install: all $(MANUAL_PAGES:%=$(BUILD)/%)
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/bin' $(BUILD)/bin/cordon
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/libexec/cordon' $(HELPERS)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/libexec/cordon/hooks' $(HOOKS)
	install -D -m 644 -t '$(SHARE)/cordon' packaging/seccomp.json
	sed 's|@PREFIX@|$(PREFIX)|' packaging/cordon-serve.service.in | install -D -m 644 /dev/stdin '$(USER_UNITS)/cordon-serve.service'
	install -D -m 644 -t '$(SHARE)/doc/cordon' README.md CONTRIBUTING.md SECURITY.md
	cp -R docs examples '$(SHARE)/doc/cordon'
	chmod -R a+rX,go-w '$(SHARE)/doc/cordon'
	sed 's|@PREFIX@|$(PREFIX)|' packaging/cordon.apparmor.in >'$(SHARE)/cordon/cordon.apparmor'
	@[ -n '$(MANUAL_PAGES)' ] || echo 'Without lowdown there are no manual pages.'
	set -e; for page in $(MANUAL_PAGES); do install -D -m 644 -t '$(SHARE)/man/man'$${page#*.} $(BUILD)/$$page; done
	set -e; $(BUILD)/bin/cordon --version >/dev/null || exit 0; for row in $(COMPLETIONS); do \
		$(BUILD)/bin/cordon completions $${row%%:*} | install -D -m 644 /dev/stdin '$(SHARE)/'$${row#*:}; done

uninstall:
	rm -rf $(foreach part,bin libexec share share/doc,'$(DESTDIR)$(PREFIX)/$(part)/cordon') '$(USER_UNITS)/cordon-serve.service'
	for row in $(COMPLETIONS) :man/man1/cordon.1 :man/man5/cordon-policy.5; do rm -f '$(SHARE)/'$${row#*:}; done

deb:
	@sh tools/install-packages build deb
	rm -rf $(BUILD)/deb
	umask 022; $(MAKE) -s $(JOBS) install PREFIX=/usr DESTDIR=$(BUILD)/deb && sh tools/make-deb $(VERSION) $(BUILD)/deb $(BUILD) \
		$(if $(filter yes,$(STATIC)),$(patsubst -l%,lib%.a,$(filter -l%,$(STATIC_LIBS)) -lc))

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=cordon-$(VERSION)/ -o $(BUILD)/cordon-$(VERSION).tar.gz HEAD

clean:
	rm -rf $(BUILD)

demo:
	@sh tools/install-packages build demo
	@$(MAKE) -s $(JOBS) all
	@sh examples/demo.sh $(BUILD)/bin/cordon

# The sanitizers' runtimes are linked in, because loading them is a third of what each short process costs.
SANITIZED := BUILD=$(BUILD)/sanitized STATIC=no FORTIFY= EXTRA_SOURCES=tests/sanitizers.c \
	CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all' LDFLAGS='-static-libasan -static-libubsan'

# test_api makes real sandboxes, so it runs as the end-to-end tests do, and from where it finds the helpers.
unit: all $(UNIT_TESTS)
	@set -e; for test in $(filter-out %/test_api,$(UNIT_TESTS)); do $$test; done
	@cp $(BUILD)/tests/unit/test_api $(BUILD)/libexec
	@$(PYTHON) tests/isolated.py $(BUILD) -c 'import os; os.execl("/tmp/prefix/libexec/test_api", "test_api")'; \
		status=$$?; rm $(BUILD)/libexec/test_api; exit $$status

sanitized:
	@$(MAKE) -s $(JOBS) $(SANITIZED) all $(UNIT_TESTS:$(BUILD)/%=$(BUILD)/sanitized/%)

# The last release, whose state folder test_released.py opens. Without that commit, the test skips.
released:
	@if git cat-file -e $(RELEASED) 2>/dev/null; then $(MAKE) -s $(BUILD)/released/$(RELEASED); fi

$(BUILD)/released/$(RELEASED):
	rm -rf $(@D)
	mkdir -p $(@D)
	git archive $(RELEASED) | tar -x -C $(@D)
	$(MAKE) -s $(JOBS) -C $(@D) BUILD=build CFLAGS='-O0 -w' FORTIFY= STATIC=no WERROR= all
	touch $@

tests/node/node_modules: tests/node/package-lock.json
	cd tests/node && npm ci --ignore-scripts --no-audit --no-fund

test:
	@sh tools/install-packages build test
	@$(MAKE) -s tests/node/node_modules
	@$(MAKE) -s $(JOBS) all $(UNIT_TESTS)
	@$(MAKE) -s sanitized released
	@$(MAKE) -s unit
	@$(MAKE) -s $(SANITIZED) unit
	@$(MAKE) -s $(JOBS) $(SANITIZED) replay
	@$(MAKE) -s -j$$(($$(nproc) + 1)) --output-sync $(E2E)

# The end-to-end tests spend half their time waiting, so they run in parts, more at once than there are
# processors. A choice of tests stays whole, since a part with none in it would fail.
PARTS := $(if $(PYTEST_FLAGS),1,3)
E2E := $(foreach kind,sanitized plain,$(addprefix e2e-$(kind)-,$(shell seq $(PARTS))))
.PHONY: $(E2E)

$(E2E):
	$(PYTHON) tests/isolated.py $(BUILD)$(if $(findstring sanitized,$@),/sanitized) -m pytest tests/e2e \
		--part $(lastword $(subst -, ,$@))/$(PARTS) $(PYTEST_FLAGS)

# What the package holds has to be enough for the examples.
test-deb: deb
	rm -rf $(BUILD)/unpacked
	dpkg-deb --extract $(BUILD)/cordon_$(VERSION)_*.deb $(BUILD)/unpacked
	$(if $(filter yes,$(STATIC)),dpkg-deb --field $(BUILD)/cordon_$(VERSION)_*.deb Static-Built-Using | grep 'glibc.*jansson')
	cd $(BUILD)/unpacked/usr/share && ls man/man1/cordon.1.gz man/man5/cordon-policy.5.gz cordon/cordon.apparmor \
		cordon/seccomp.json doc/cordon/docs/agents.md ../lib/systemd/user/cordon-serve.service \
		bash-completion/completions/cordon fish/vendor_completions.d/cordon.fish zsh/vendor-completions/_cordon
	test -x $(BUILD)/unpacked/usr/share/doc/cordon/examples/demo.sh
	$(PYTHON) tests/isolated.py $(BUILD)/unpacked/usr -m pytest tests/e2e/release/test_examples.py

test-guards:
	@sh tools/install-packages build test
	$(PYTHON) tests/guards/take_out.py $(GUARDS)

# Real clients on real data, which is downloaded once. The tests themselves still have no network.
test-real:
	@sh tools/install-packages build core-test real
	@$(MAKE) -s $(JOBS) all tests/node/node_modules $(BUILD)/real/debian/root.tar $(BUILD)/real/clients/fetched
	$(PYTHON) tests/isolated.py --data $(BUILD)/real $(BUILD) -m pytest tests/real $(PYTEST_FLAGS)

$(BUILD)/real/debian/root.tar: tests/real/fetch-debian.sh
	sh $< $(@D)

$(BUILD)/real/clients/fetched: tests/real/fetch-clients.sh
	sh $< $(@D)

LANES ?= debian12 debian13 arm64

test-vm:
	@sh tools/install-packages vm $(filter kubernetes,$(LANES))
	@$(if $(filter kubernetes,$(LANES)),$(MAKE) -s tests/node/node_modules)
	@status=0; for lane in $(LANES); do $(PYTHON) tests/vm/run.py $(BUILD)/vm $$lane $(PYTEST_FLAGS) || status=$$?; done; exit $$status

bench:
	@sh tools/install-packages build bench
	@$(MAKE) -s $(JOBS) all
	$(PYTHON) tests/isolated.py $(BUILD) tests/bench/bench.py $(BENCH)

include tests/fuzz/fuzz.mk

C_FILES := $(shell find cli policy runtime -name '*.[ch]') $(wildcard tests/*.c tests/*/*.[ch])

lint:
	@sh tools/install-packages build lint
	@clang-format --dry-run --Werror $(C_FILES)
	@$(MAKE) -s $(JOBS) BUILD=$(BUILD)/unoptimised CFLAGS='-O0 -w' FORTIFY= layers
	@$(MAKE) -s $(BUILD)/generated/filters.h
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P$(shell nproc) -I{} clang-tidy --quiet {} -- $(DEFINES) $(WARNINGS) -fno-caret-diagnostics
	@$(MAKE) -s $(BUILD)/cordon.1 $(BUILD)/cordon-policy.5
	! for page in $(BUILD)/cordon*.[15]; do groff -k -man -Tutf8 -ww -z $$page 2>&1; done | grep .
	shellcheck .ci/run runtime/guest/*.sh runtime/guest/hooks/*.sh tools/* packaging/post* examples/*.sh tests/*/*.sh
	$(PYTHON) -m pyflakes tests examples runtime/guest
	$(PYTHON) -m mypy --strict --cache-dir=$(BUILD)/mypy examples tests/guards $(filter-out tests/vm/test_%,$(wildcard tests/vm/*.py)) runtime/guest
	$(PYTHON) -m mypy --strict --cache-dir=$(BUILD)/mypy tests/fuzz

layers: $(call objects_of,$(foreach group,$(GROUPS),$(call sources_of,$(group))))
	@printf '%s\n' $(foreach group,$(GROUPS),'$(group) $(FOLDER_$(group)) $(CALLS_$(group)) / $(NEVER_$(group))') | \
		sh tools/check-layers $(BUILD) $(^:$(BUILD)/%=%)

format:
	clang-format -i $(C_FILES)

-include $(shell find $(BUILD) \( -path $(BUILD)/vm -o -path $(BUILD)/released \) -prune -o -type f -name '*.d' -print 2>/dev/null)
