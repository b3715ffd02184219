# The unit tests of the engine and the model; each is a program that prints TAP.

test_programs = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)/test_*.c))
test_support = $(call engine_objects,$(filter-out $(1)/test_%,$(wildcard $(1)/*.c)))

MODEL_TESTS = $(call test_programs,test/model)
ENGINE_TESTS = $(MODEL_TESTS)

$(MODEL_TESTS): $(BUILD)/%: $(ENGINE_BUILD)/%.o $(call test_support,test/model) $(MODEL_OBJECTS) \
		$(BUILD)/engine-link
	@mkdir -p $(@D)
	$(link_engine)
