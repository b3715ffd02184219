# From another folder: make -f path/to/Makefile, with or without VPATH=path/to.
override srcdir := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
sources = $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/,$(1))))

EXTENSION = bonsai
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(srcdir)/$(EXTENSION).control)
POSTGRES_VERSIONS = 15 16 17 18

BUILD ?= build
SOURCES := $(sort $(shell cd $(srcdir) && find src -name '*.c' -not -path 'src/engine/*'))

MODULE_big = bonsai
OBJS = $(SOURCES:%.c=$(BUILD)/extension/%.o)
REGRESS = $(sort $(basename $(notdir $(call sources,sql/*.sql))))
REGRESS_OPTS = --load-extension=bonsai --encoding=UTF8 --no-locale
EXTRA_CLEAN = $(BUILD)

include $(srcdir)/flags.mk

# Flags on the command line would take away the few of PostgreSQL's that its headers need.
PG_CPPFLAGS = -I$(srcdir)/src $(ADDED_CPPFLAGS) -D_GNU_SOURCE
PG_CFLAGS = -Wextra -Wno-unused-parameter -Wno-declaration-after-statement $(WERROR) \
	$(ADDED_CFLAGS) -std=gnu11 -fno-strict-aliasing -fwrapv

SHLIB_LINK = -lutf8proc

# Bitcode for the JIT would be compiled without -ffp-contract=off, and gains nothing here.
override with_llvm = no

# Each of these installs what it needs, so it must run where PGXS is not there yet.
COMMANDS = test sanitize fuzz demo lint accuracy bench deb rpm portability

ifneq ($(filter-out $(COMMANDS),$(or $(MAKECMDGOALS),all)),)
# Set only here, since `make accuracy` and `make bench` take their folder of tables by this name.
DATA = $(call sources,sql/install/bonsai--*.sql)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

ifeq ($(filter $(POSTGRES_VERSIONS),$(MAJORVERSION)),)
$(error bonsai needs PostgreSQL $(firstword $(POSTGRES_VERSIONS)) to $(lastword $(POSTGRES_VERSIONS)), \
	and $(PG_CONFIG) $(if $(VERSION),is that of $(VERSION),names no PGXS). Set PG_CONFIG)
endif

# PostgreSQL may itself have been built with inexact arithmetic. PIE is for programs only.
override CFLAGS := $(call exact,$(CFLAGS)) $(EXACT_ARITHMETIC)
override LDFLAGS := $(filter-out -pie -fpie -fPIE,$(call exact,$(LDFLAGS) $(ADDED_LDFLAGS)))

# Only sources are looked for there: VPATH would also find the objects of a build in that folder.
override VPATH :=
$(foreach kind,c h cu cpp sql control,$(eval vpath %.$(kind) $(srcdir)))

include $(srcdir)/engine.mk
include $(srcdir)/client.mk
-include $(OBJS:.o=.d)

# PGXS's own dependency files are named by base name alone, which two folders may share.
$(OBJS): $(BUILD)/extension/%.o: %.c $(BUILD)/extension/command
	@mkdir -p $(@D)
	$(COMPILE.c) -MMD -MP -o $@ $<

# Changes with the flags, so that objects are never reused for another PostgreSQL.
$(BUILD)/extension/command: FORCE
	$(call remember,$(COMPILE.c) $(LDFLAGS) $(VERSION))

# The tests name their data by its path in the source.
ifneq ($(realpath $(srcdir)),$(CURDIR))
installcheck: test/compat
test/compat:
	$(MKDIR_P) test && ln -s $(abspath $(srcdir))/$@ $@
endif

all: engine
install: install-engine
uninstall: uninstall-engine

install-engine: engine installdirs
	$(INSTALL_PROGRAM) $(BUILD)/bonsai-engine '$(DESTDIR)$(pkglibdir)/bonsai-engine'

uninstall-engine:
	rm -f '$(DESTDIR)$(pkglibdir)/bonsai-engine'

# PGXN's versions have three parts.
dist:
	@mkdir -p $(BUILD)
	git -C $(srcdir) archive --prefix=bonsai-$(EXTVERSION).0/ \
		-o $(abspath $(BUILD))/bonsai-$(EXTVERSION).0.zip HEAD

print-%:
	@echo '$($*)'

.PHONY: FORCE dist install-engine uninstall-engine
endif

.PHONY: $(COMMANDS)
$(COMMANDS):
	@$(srcdir)/scripts/$@ $(ARGS)
