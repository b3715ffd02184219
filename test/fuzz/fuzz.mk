# The fuzz targets, which need clang and no PostgreSQL. scripts/fuzz builds and runs them.

BUILD ?= build
FUZZ = $(BUILD)/fuzz
FUZZ_CC = clang -std=gnu11 -D_GNU_SOURCE -Isrc -g -O1 -ffp-contract=off -Wall -Wextra \
	-Wno-unused-parameter $(WERROR) -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

objects = $(patsubst %.c,$(FUZZ)/%.o,$(wildcard $(1)))
MODEL = $(call objects,src/model/*.c)
IMPORT = $(call objects,src/interop/import/*.c)

$(FUZZ)/load $(FUZZ)/documents: $(FUZZ)/%: $(FUZZ)/test/fuzz/fuzz_%.o $(MODEL)
	$(FUZZ_CC) -o $@ $^ -lutf8proc

$(FUZZ)/xgboost $(FUZZ)/ubjson $(FUZZ)/lightgbm: $(FUZZ)/%: $(FUZZ)/read_%.o $(IMPORT) $(MODEL)
	$(FUZZ_CC) -o $@ $^ -lutf8proc

$(FUZZ)/read_xgboost.o $(FUZZ)/read_lightgbm.o: $(FUZZ)/%.o: test/fuzz/fuzz_import.c
	@mkdir -p $(@D)
	$(FUZZ_CC) -DREADER=$* -MMD -MP -c -o $@ $<

$(FUZZ)/read_ubjson.o: test/fuzz/fuzz_import.c
	@mkdir -p $(@D)
	$(FUZZ_CC) -DONLY_UBJSON -MMD -MP -c -o $@ $<

$(FUZZ)/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) -MMD -MP -c -o $@ $<

-include $(shell find $(FUZZ) -name '*.d' 2>/dev/null)
