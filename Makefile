EXTENSION = bonsai
EXTVERSION = 1.0

MODULE_big = bonsai
OBJS = $(patsubst %.c,%.o,$(filter-out src/engine/%,$(wildcard src/*.c src/*/*.c)) \
	$(wildcard src/engine/model/*.c))
DATA_built = build/bonsai--$(EXTVERSION).sql
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=bonsai --encoding=UTF8 --no-locale
EXTRA_CLEAN = build

PG_CPPFLAGS = -Isrc
PG_CFLAGS = -std=gnu11 -ffp-contract=off -Wextra -Wno-unused-parameter \
	-Wno-declaration-after-statement $(WERROR)

# Bitcode for the JIT would be compiled without -ffp-contract=off, and gains nothing here.
override with_llvm = no
override autodepend = yes

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

build/bonsai--$(EXTVERSION).sql: $(sort $(wildcard sql/install/*.sql))
	@mkdir -p $(@D)
	cat $^ >$@
