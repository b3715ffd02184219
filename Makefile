EXTENSION = bonsai
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

BUILD ?= build
SOURCES = $(sort $(shell find src -name '*.c' -not -path 'src/engine/*'))

MODULE_big = bonsai
OBJS = $(SOURCES:%.c=$(BUILD)/extension/%.o)
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=bonsai --encoding=UTF8 --no-locale
EXTRA_CLEAN = $(BUILD)

PG_CPPFLAGS = -Isrc
PG_CFLAGS = -std=gnu11 -ffp-contract=off -Wextra -Wno-unused-parameter \
	-Wno-declaration-after-statement $(WERROR)

# Bitcode for the JIT would be compiled without -ffp-contract=off, and gains nothing here.
override with_llvm = no

# Each of these installs what it needs, so it must run where PGXS is not there yet.
COMMANDS = test sanitize fuzz demo lint accuracy bench deb

ifneq ($(filter-out $(COMMANDS),$(or $(MAKECMDGOALS),all)),)
# Set only here, since `make accuracy` and `make bench` take their folder of tables by this name.
DATA = $(wildcard sql/install/bonsai--*.sql)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
include engine.mk
include client.mk
-include $(OBJS:.o=.d)

# PGXS's own dependency files are named by base name alone, which two folders may share.
$(OBJS): $(BUILD)/extension/%.o: %.c $(BUILD)/extension/command
	@mkdir -p $(@D)
	$(COMPILE.c) -MMD -MP -o $@ $<

# Changes with the flags, so that objects are never reused for another PostgreSQL.
$(BUILD)/extension/command: FORCE
	@mkdir -p $(@D)
	@echo '$(COMPILE.c) $(VERSION)' | cmp -s - $@ || echo '$(COMPILE.c) $(VERSION)' >$@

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
	git archive --prefix=bonsai-$(EXTVERSION).0/ -o $(BUILD)/bonsai-$(EXTVERSION).0.zip HEAD

print-%:
	@echo '$($*)'

.PHONY: FORCE dist install-engine uninstall-engine
endif

.PHONY: $(COMMANDS)
$(COMMANDS):
	@scripts/$@ $(ARGS)
