# `make` builds build/splitmount. docs/install.md lists the other targets and the variables.

BUILD ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

PKG_CONFIG ?= pkg-config
OBJCOPY ?= objcopy
OBJDUMP ?= objdump
LDCONFIG ?= ldconfig
CLANG ?= clang-22
CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22
PYTHON ?= /usr/bin/python3
RUFF ?= ruff
FUZZ_SECONDS ?= 600
STRESS_SECONDS ?= 600

VERSION := $(shell sed -n 's/.*define SM_VERSION "\(.*\)"/\1/p' core/include/splitmount.h)
# Its number goes up whenever a public structure or function changes.
SONAME := libsplitmount.so.1

# clang also defines __GNUC__, as 4.
COMPILER_VERSIONS := $(shell echo __GNUC__ __clang_major__ | $(CC) -E -P -)
ifneq ($(shell set -- $(COMPILER_VERSIONS); echo $$(($$1 >= 16 || $$2 >= 22))),1)
$(error splitmount needs GCC 16 or clang 22, or later; name one in CC)
endif

CORE_PACKAGES := libisal libzstd liblzma liblz4 libpcre2-8 libxxhash libcjson
# These are not linked, but loaded by their SONAME when a zip or a URL is met.
LOADED_PACKAGES := libzip libcurl expat nettle
soname = $(shell $(OBJDUMP) -p $$($(PKG_CONFIG) --variable=libdir $1)/$2.so | sed -n 's/ *SONAME *//p')
CORE_CFLAGS := $(shell $(PKG_CONFIG) --cflags $(CORE_PACKAGES) $(LOADED_PACKAGES)) \
	-DSM_LIBZIP_SONAME='"$(call soname,libzip,libzip)"' \
	-DSM_LIBCURL_SONAME='"$(call soname,libcurl,libcurl)"' \
	-DSM_LIBEXPAT_SONAME='"$(call soname,expat,libexpat)"' \
	-DSM_LIBNETTLE_SONAME='"$(call soname,nettle,libnettle)"'
CORE_LIBS := $(shell $(PKG_CONFIG) --libs $(CORE_PACKAGES)) -lsnappy -lbz2 -lunistring -lresolv \
	-ldl -pthread
FUSE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags fuse3))
FUSE_LIBS := $(shell $(PKG_CONFIG) --libs fuse3)

# Snappy needs libstdc++, whose loading takes a third of the program's start-up. So the program
# takes the little it needs from the archives, where both are installed.
ARCHIVES := $(foreach name,snappy stdc++,$(shell $(CC) -print-file-name=lib$(name).a))
STATIC_SNAPPY ?= $(if $(word 2,$(wildcard $(ARCHIVES))),yes,no)
SNAPPY_yes := $(ARCHIVES) -static-libgcc -Wl,--gc-sections
PROGRAM_LIBS := $(SNAPPY_$(STATIC_SNAPPY)) $(FUSE_LIBS) $(CORE_LIBS)

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wundef -Wvla -Wwrite-strings $(if $(WERROR),-Werror)
BASE_FLAGS := -std=c23 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -pthread -Icore/include $(WARNINGS)

# Of core/, fs/ uses only the public headers and base/; lint-layers checks that.
INCLUDES_core := -Icore $(CORE_CFLAGS)
INCLUDES_fs := -Ifs -Icore $(FUSE_CFLAGS)
INCLUDES_tests := $(INCLUDES_core) $(INCLUDES_fs) -Itests/unit
SOURCE_FLAGS = $(BASE_FLAGS) $(INCLUDES_$(firstword $(subst /, ,$<))) $(CPPFLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) -fPIC -fvisibility=hidden -MMD -MP $(CFLAGS) -c $< -o $@
LINK = $(CC) $(CFLAGS) -Wl,--as-needed $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $1))
programs = $(patsubst %.c,$(BUILD)/%,$(wildcard $1))
CORE_OBJECTS := $(call objects,core/*/*.c core/*/*/*.c)
FS_OBJECTS := $(call objects,fs/*.c fs/*/*.c)
SUPPORT_OBJECTS := $(call objects,tests/unit/support/*.c)
UNIT_TESTS := $(call programs,tests/unit/test_*.c)
FUZZERS := $(call programs,tests/fuzz/fuzz_*.c)
STRESS_TOOLS := $(call programs,tests/stress/*.c)
BENCH_TOOLS := $(call programs,tests/bench/*.c)
GENERATED := $(BUILD)/splitmount.man $(BUILD)/splitmount.bash $(BUILD)/splitmount.zsh

# ---- Building ----------------------------------------------------------------------------------

all: $(BUILD)/splitmount $(BUILD)/libsplitmount.a $(BUILD)/$(SONAME) $(GENERATED)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/libcore.a: $(CORE_OBJECTS)
$(BUILD)/libsplitmount.a: $(BUILD)/libsplitmount.o
$(BUILD)/support.a: $(SUPPORT_OBJECTS)
$(BUILD)/fs.a: $(filter-out %/main.o,$(FS_OBJECTS))
$(BUILD)/%.a:
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/splitmount: $(FS_OBJECTS) $(BUILD)/libcore.a
	$(LINK) $^ $(PROGRAM_LIBS) $(LDLIBS) -o $@

# An archive cannot hide names that its members share, so core is first made one object.
$(BUILD)/libsplitmount.o: $(CORE_OBJECTS)
	$(LD) -r $^ -o $@
	$(OBJCOPY) --localize-hidden $@

$(BUILD)/$(SONAME): $(CORE_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(SONAME),-Bsymbolic-functions $(if $(VARIANT),,-z defs) $^ $(CORE_LIBS) $(LDLIBS) -o $@

$(GENERATED): $(BUILD)/splitmount.%: $(BUILD)/splitmount
	$< --generate $* > $@

# One file that needs no library at run time. STATIC_LIBRARIES names a directory with the archives
# that the system lacks; by default, those that Debian lacks are built.
STATIC_LIBRARIES ?= $(BUILD)/static/lib
# libfuse.a names dlopen only for its high-level interface, which is not used.
STATIC_LDFLAGS := -static -Wl,--gc-sections,--wrap=dlopen,--defsym=__wrap_dlopen=abort
# Only the files that load libraries at run time are compiled again.
STATIC_SOURCES := core/base/shared_library.c core/format/plugin.c core/zip/libzip_loader.c

static: $(BUILD)/static/splitmount

$(BUILD)/static/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -DSM_STATIC

$(BUILD)/static/splitmount: $(FS_OBJECTS) $(STATIC_SOURCES:%.c=$(BUILD)/static/%.o) \
		$(filter-out $(call objects,$(STATIC_SOURCES)),$(CORE_OBJECTS)) | $(STATIC_LIBRARIES)/libcjson.a
	$(LINK) $(STATIC_LDFLAGS) -L$(STATIC_LIBRARIES) $^ $(FUSE_LIBS) $(CORE_LIBS) $(LDLIBS) \
		-lzip -lz -lstdc++ -o $@

$(BUILD)/static/lib/libcjson.a:
	scripts/static-libraries $(@D)

clean:
	rm -rf $(BUILD)

# ---- Installing --------------------------------------------------------------------------------

# What is installed, as MODE:SOURCE:TARGET.
INSTALLED := \
	755:$(BUILD)/splitmount:$(BINDIR)/splitmount \
	755:scripts/splitmount-sbatch:$(BINDIR)/splitmount-sbatch \
	644:$(BUILD)/libsplitmount.a:$(LIBDIR)/libsplitmount.a \
	644:$(BUILD)/$(SONAME):$(LIBDIR)/libsplitmount.so.$(VERSION) \
	644:$(BUILD)/splitmount.man:$(DATADIR)/man/man1/splitmount.1 \
	644:scripts/splitmount-sbatch.1:$(DATADIR)/man/man1/splitmount-sbatch.1 \
	644:$(BUILD)/splitmount.bash:$(DATADIR)/bash-completion/completions/splitmount \
	644:$(BUILD)/splitmount.zsh:$(DATADIR)/zsh/site-functions/_splitmount \
	$(foreach header,$(wildcard core/include/*.h),644:$(header):$(INCLUDEDIR)/$(notdir $(header)))
field = $(word $1,$(subst :, ,$2))
TARGETS := $(foreach row,$(INSTALLED),$(call field,3,$(row))) $(LIBDIR)/$(SONAME) \
	$(LIBDIR)/libsplitmount.so $(LIBDIR)/pkgconfig/splitmount.pc
REFRESH_LOADER = if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ]; then $(LDCONFIG); fi

define install_row
install -D -m $(call field,1,$1) $(call field,2,$1) '$(DESTDIR)$(call field,3,$1)'

endef

install: all
	$(foreach row,$(INSTALLED),$(call install_row,$(row)))
	ln -sf libsplitmount.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libsplitmount.so'
	sed -e 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|' \
		-e 's|@LIBS@|$(CORE_LIBS)|' scripts/splitmount.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/splitmount.pc'
	-$(REFRESH_LOADER)

uninstall:
	rm -f $(TARGETS:%='$(DESTDIR)%')
	-$(REFRESH_LOADER)

deb:
	scripts/make-deb $(VERSION) $(BUILD)/deb

# ---- Variants ----------------------------------------------------------------------------------

# `make asan-TARGET` makes TARGET in build/asan, and `make build/asan/FILE` one file there.
# Likewise tsan and libfuzzer.
VARIANTS := asan tsan libfuzzer
CFLAGS_asan := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
CFLAGS_tsan := -O1 -g -fsanitize=thread
CFLAGS_libfuzzer := $(CFLAGS_asan) -fsanitize=fuzzer-no-link

define variant_rules
MAKE_$1 = $$(MAKE) --no-print-directory VARIANT=$1 BUILD=$(BUILD)/$1 CC=$(CLANG) \
	CFLAGS='$(CFLAGS_$1)' STATIC_SNAPPY=no
$1: $(BUILD)/$1/splitmount ;
$1-%: FORCE
	+@$$(MAKE_$1) $$*
$(BUILD)/$1/%: FORCE
	+@$$(MAKE_$1) $$@
endef
$(if $(VARIANT),,$(foreach variant,$(VARIANTS),$(eval $(call variant_rules,$(variant)))))

# ---- Tests -------------------------------------------------------------------------------------

# A test that defines __wrap_NAME gets the calls to NAME. glibc's headers rename some calls to
# NAME64 for large files, so those are sent to the same wrapper.
WRAPPED = $(sort $(patsubst __wrap_%,%,$(shell grep -o '__wrap_[A-Za-z0-9_]\+' $*.c)))
RENAMED_64 := open openat pread pwrite preadv pwritev stat fstat lstat fstatat lseek mmap fcntl \
	ftruncate fopen mkstemp mkostemp readdir scandir glob sendfile posix_fadvise
wrap_64 = -Wl,--wrap=$164,--defsym=__wrap_$164=__wrap_$1
WRAP_FLAGS = $(WRAPPED:%=-Wl,--wrap=%) \
	$(foreach name,$(filter $(RENAMED_64),$(WRAPPED)),$(call wrap_64,$(name)))

$(FUZZERS): private LINK += -fsanitize=fuzzer
$(FUZZERS) $(BUILD)/tests/unit/test_part_numbers: $(BUILD)/fs.a
$(UNIT_TESTS) $(FUZZERS): $(BUILD)/%: $(BUILD)/%.o $(BUILD)/support.a $(BUILD)/libcore.a
	$(LINK) $(WRAP_FLAGS) -Wl,--start-group $^ -Wl,--end-group -lcmocka -lz $(PROGRAM_LIBS) $(LDLIBS) -o $@

$(STRESS_TOOLS) $(BENCH_TOOLS): %: %.o $(BUILD)/libcore.a
	$(LINK) $^ $(CORE_LIBS) $(LDLIBS) -o $@

WITH_PROGRAM := SPLITMOUNT=$(abspath $(BUILD)/splitmount)
PYTEST := $(WITH_PROGRAM) $(PYTHON) -m pytest
E2E ?= tests/e2e

test: test-unit test-e2e

test-programs: $(BUILD)/splitmount $(UNIT_TESTS) $(STRESS_TOOLS) $(BENCH_TOOLS) $(FUZZERS:=.o)

test-unit: $(UNIT_TESTS:=.run)

$(UNIT_TESTS:=.run): %.run: % FORCE
	$<

test-e2e: $(BUILD)/splitmount
	$(PYTEST) $(E2E)

stress: $(BUILD)/splitmount $(STRESS_TOOLS)
	$(WITH_PROGRAM) tests/stress/run $(STRESS_SECONDS)

conformance: $(BUILD)/splitmount
	$(WITH_PROGRAM) tests/conformance/run $(ARGS)

bench: $(BUILD)/splitmount $(BENCH_TOOLS)
	$(WITH_PROGRAM) tests/bench/run $(ARGS)

test-cluster: $(BUILD)/splitmount
	scripts/setup cluster
	tests/cluster/run $<

# `make fuzz` runs every target, and `make fuzz-NAME` tests/fuzz/fuzz_NAME.c alone.
FUZZ_RUNS := $(patsubst fuzz_%,fuzz-%,$(notdir $(FUZZERS)))

fuzz: $(FUZZ_RUNS)

fuzzers: $(FUZZERS)

# Runs each fuzzer once on each of its seeds. It needs clang, as in `make asan-test-seeds`.
test-seeds: $(FUZZERS:=.seeds)

$(FUZZERS:=.seeds): $(BUILD)/tests/fuzz/fuzz_%.seeds: $(BUILD)/tests/fuzz/fuzz_% FORCE
	$< -timeout=60 -artifact_prefix=$@- tests/fuzz/seeds/$*/* >$@ 2>&1 || { cat $@; exit 1; }
	@echo "fuzz_$*: $$(grep -c ^Executed $@) seeds"

$(FUZZ_RUNS): fuzz-%: libfuzzer-fuzzers
	@mkdir -p $(BUILD)/corpus/$*
	$(BUILD)/libfuzzer/tests/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-artifact_prefix=$(BUILD)/corpus/$*- $(addprefix -dict=,$(wildcard tests/fuzz/fuzz_$*.dict)) \
		$(ARGS) $(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*)

# ---- Lint --------------------------------------------------------------------------------------

C_FILES = $(shell find core fs tests $(wildcard docs) -name '*.[ch]')
SHELL_FILES = $(shell grep -rlIE '^.!/.*[/ ](ba)?sh$$' tests scripts .ci)
TYPED_DIRECTORIES := tests/bench tests/conformance

lint: lint-format lint-tidy lint-layers lint-shell lint-python

lint-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)

lint-tidy: $(patsubst %.c,$(BUILD)/%.tidy,$(filter %.c,$(C_FILES)))

$(BUILD)/%.tidy: %.c .clang-tidy $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	@$(CLANG_TIDY) --quiet $< -- $(SOURCE_FLAGS) -fno-caret-diagnostics
	@touch $@

lint-layers: $(CORE_OBJECTS) $(FS_OBJECTS)
	@scripts/check-layers $^

lint-shell:
	shellcheck -x $(SHELL_FILES)

lint-python:
	$(RUFF) check --quiet --no-cache
	$(RUFF) format --quiet --no-cache --diff
	for directory in $(TYPED_DIRECTORIES); do \
		mypy --strict --cache-dir $(BUILD)/mypy $$directory/run $$directory/*.py || exit; \
	done

.PHONY: all static clean install uninstall deb test test-programs test-unit test-e2e test-seeds \
	stress conformance bench test-cluster fuzz fuzzers $(FUZZ_RUNS) lint lint-format lint-tidy \
	lint-layers lint-shell lint-python FORCE
.DELETE_ON_ERROR:
-include $(wildcard $(foreach top,core fs tests static/core,$(addprefix $(BUILD)/$(top)/,*.d */*.d */*/*.d)))
