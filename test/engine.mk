# The unit tests of the engine and the model, each a program that prints TAP, and the test engines.

test_programs = $(patsubst %.c,$(BUILD)/%,$(call sources,$(1)/test_*.c))
test_support = $(call engine_objects,$(filter-out $(1)/test_%,$(call sources,$(1)/*.c)))

MODEL_TESTS = $(call test_programs,test/model)
TRAINER_TESTS = $(call test_programs,test/engine) $(BUILD)/test/gpu/test_cards
ENGINE_TESTS = $(MODEL_TESTS) $(TRAINER_TESTS)
HARNESS = $(call test_support,test/engine) $(TRAINER_OBJECTS) $(BUILD)/engine-link

$(MODEL_TESTS): $(BUILD)/%: $(ENGINE_BUILD)/%.o $(call test_support,test/model) $(MODEL_OBJECTS) \
		$(BUILD)/engine-link
	@mkdir -p $(@D)
	$(link_engine)

$(TRAINER_TESTS) $(BUILD)/bench/engine: $(BUILD)/%: $(ENGINE_BUILD)/%.o $(HARNESS) $(GPU_OBJECTS)
	@mkdir -p $(@D)
	$(link_engine) $(GPU_LIBS)

$(BUILD)/bench/block_scorer: $(ENGINE_BUILD)/bench/block_scorer.o \
		$(filter $(BUILD)/extension/src/model/%,$(OBJS))
	@mkdir -p $(@D)
	$(link_engine)

$(BUILD)/bench/fits: $(ENGINE_BUILD)/bench/fits.o $(HARNESS) $(GPU_OBJECTS)
	@mkdir -p $(@D)
	$(link_engine) -Wl,--wrap=tuning_create $(GPU_LIBS)

# The test layer takes over each CUDA call for which it defines a wrapper.
link_layered = mkdir -p $(@D) && $(link_engine) \
	$$(nm $(filter %/layer.o,$^) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

ifneq ($(NVCC),)
LAYERED_OBJECTS = $(GPU_OBJECTS) $(call engine_objects,test/gpu/layer.c)
ENGINE_TESTS += $(BUILD)/test/gpu/test_layered

# The linker cannot come between a call and its target in code that is optimised as it is linked.
$(LAYERED_OBJECTS): private ENGINE_CFLAGS += -fno-lto

$(BUILD)/bonsai-engine-layered: $(MAIN_OBJECT) $(TRAINER_OBJECTS) $(LAYERED_OBJECTS)
	$(link_layered) $(GPU_LIBS)
$(BUILD)/test/gpu/test_layered: $(ENGINE_BUILD)/test/gpu/test_layer.o $(HARNESS) $(LAYERED_OBJECTS)
	$(link_layered) $(GPU_LIBS)
endif

# The emulator switches stacks, which sanitizers cannot follow.
ifeq ($(SANITIZE),)
ENGINE_TESTS += $(BUILD)/test/gpu/test_emulated
endif

EMULATED = $(ENGINE_BUILD)/emulated
EMULATED_OBJECTS = $(patsubst %,$(EMULATED)/%.o,$(basename $(CUDA_SOURCES) test/gpu/layer.c \
	$(call sources,test/gpu/emulator/*.c*)))
emulate = mkdir -p $(@D) && $(1) -I$(srcdir)/test/gpu/emulator -O2 -g -fno-lto -MMD -MP -c -o $@ $<

$(EMULATED)/%.o: %.c $(ENGINE_BUILD)/c-flags
	$(call emulate,$(ENGINE_CC) $(ENGINE_CFLAGS))
$(EMULATED)/%.o: %.cu $(ENGINE_BUILD)/c-flags
	$(call emulate,$(ENGINE_CXX) -std=c++17 -fPIE $(ENGINE_COMMON) -fno-extern-tls-init -x c++)
$(EMULATED)/%.o: %.cpp $(ENGINE_BUILD)/c-flags
	$(call emulate,$(ENGINE_CXX) -std=c++17 -fPIE $(ENGINE_COMMON))

$(BUILD)/bonsai-engine-emulated: $(MAIN_OBJECT) $(TRAINER_OBJECTS) $(EMULATED_OBJECTS)
	$(link_layered) -lstdc++
$(BUILD)/test/gpu/test_emulated: $(EMULATED)/test/gpu/test_layer.o $(HARNESS) $(EMULATED_OBJECTS)
	$(link_layered) -lstdc++
