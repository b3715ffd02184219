# The builder's CFLAGS, CPPFLAGS and LDFLAGS, from the environment or the command line. This is
# included before PGXS, which overwrites the environment's with PostgreSQL's own.
#
# A model must come out the same from every build, so flags that change arithmetic are dropped. To
# follow them with -fno-fast-math is not enough: some outlast it, and some make the linker add code
# that flushes small numbers to zero in the whole process. It is there for compilers' own defaults.
INEXACT = -ffast-math -funsafe-math-optimizations -fassociative-math -freciprocal-math \
	-ffinite-math-only -fno-signed-zeros -fno-honor-% -fapprox-func -fsingle-precision-constant \
	-ffp-contract=% -ffp-model=% -ffp-eval-method=% -fdenormal-fp-math=% -mfpmath=% -mrecip% \
	-mdaz-ftz -mpc32 -mpc64
EXACT_ARITHMETIC = -fno-fast-math -ffp-contract=off
exact = $(patsubst -Ofast,-O3,$(filter-out $(INEXACT),$(1)))

GIVEN_CFLAGS := $(call exact,$(CFLAGS))
GIVEN_CPPFLAGS := $(CPPFLAGS)
GIVEN_LDFLAGS := $(call exact,$(LDFLAGS))

# On the command line a variable replaces PostgreSQL's flags; from the environment it adds to them.
to_add = $(if $(filter environment,$(origin $(1))),$(GIVEN_$(1)))
ADDED_CFLAGS := $(call to_add,CFLAGS)
ADDED_CPPFLAGS := $(call to_add,CPPFLAGS)
ADDED_LDFLAGS := $(call to_add,LDFLAGS)
