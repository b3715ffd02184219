# The training engine and its tests. It includes no PostgreSQL header, so it has its own flags.
#
#   SANITIZE=address,undefined or SANITIZE=thread

include $(srcdir)/cuda.mk

ENGINE_CC ?= $(CC)
ENGINE_CXX ?= $(CXX)
ENGINE_BUILD = $(BUILD)/engine$(if $(SANITIZE),-sanitized)

# Distributions give every package -O2, at which the trainer's loops are not vectorised.
ENGINE_OPTIMISE = -O3 -g $(filter-out -O2,$(GIVEN_CFLAGS)) \
	$(if $(filter -m%,$(ENGINE_CC) $(GIVEN_CFLAGS)),-DBUILDER_CHOSE_INSTRUCTIONS)
ENGINE_ARITHMETIC = $(EXACT_ARITHMETIC) -fno-trapping-math -fno-math-errno -fno-strict-aliasing
ENGINE_SANITIZE = $(if $(SANITIZE),-O1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
ENGINE_COMMON = -I$(srcdir)/src -I$(srcdir)/kernels $(GIVEN_CPPFLAGS) -D_GNU_SOURCE \
	$(ENGINE_ARITHMETIC) -Wall -Wextra -Wno-unused-parameter $(WERROR) $(ENGINE_SANITIZE)
ENGINE_CFLAGS = $(ENGINE_OPTIMISE) -std=gnu11 -fopenmp $(ENGINE_COMMON) -Wmissing-prototypes
ENGINE_LINK = $(ENGINE_CC) $(ENGINE_OPTIMISE) $(GIVEN_LDFLAGS) -fopenmp $(ENGINE_ARITHMETIC) \
	$(ENGINE_SANITIZE)

engine_objects = $(patsubst %,$(ENGINE_BUILD)/%.o,$(basename $(1)))
KERNEL_SOURCES = $(call sources,kernels/*.cu)
CUDA_SOURCES = $(filter-out %/absent.c,$(call sources,src/engine/cuda/*.c)) $(KERNEL_SOURCES)
MODEL_OBJECTS = $(call engine_objects,$(call sources,src/model/*.c))
TRAINER_OBJECTS = $(MODEL_OBJECTS) $(call engine_objects, \
	$(filter-out src/engine/cuda/%,$(call sources,src/engine/*/*.c)))
MAIN_OBJECT = $(call engine_objects,src/engine/main.c)
GPU_OBJECTS = $(call engine_objects,$(if $(NVCC),$(CUDA_SOURCES),src/engine/cuda/absent.c))

# Each of these files changes with its text, so that nothing built another way is reused.
quoted = '$(subst ','\'',$(1))'
define remember
	@mkdir -p $(@D)
	@echo $(call quoted,$(1)) | cmp -s - $@ || echo $(call quoted,$(1)) >$@
endef
$(ENGINE_BUILD)/c-flags: FORCE
	$(call remember,$(ENGINE_CC) $(ENGINE_CFLAGS))
$(ENGINE_BUILD)/cuda-flags: FORCE
	$(call remember,$(NVCC) $(NVCC_FLAGS))
$(BUILD)/engine-link: FORCE
	$(call remember,$(ENGINE_LINK) $(GPU_OBJECTS))

$(ENGINE_BUILD)/%.o: %.c $(ENGINE_BUILD)/c-flags
	@mkdir -p $(@D)
	$(ENGINE_CC) $(ENGINE_CFLAGS) $(CUDA_INCLUDE) -MMD -MP -c -o $@ $<

# The headers of one toolkit do not suit the library of another.
$(call engine_objects,$(CUDA_SOURCES) $(call sources,test/gpu/*.c)): $(ENGINE_BUILD)/cuda-flags

$(ENGINE_BUILD)/%.o: %.cu $(ENGINE_BUILD)/cuda-flags
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -c -o $@ $<

link_engine = $(ENGINE_LINK) -o $@ $(filter %.o,$^) -lutf8proc -lm

engine: $(BUILD)/bonsai-engine
ifdef NO_CUDA_REASON
	@echo 'bonsai is built to train on the CPU alone, since $(NO_CUDA_REASON).' >&2
endif

$(BUILD)/bonsai-engine: $(MAIN_OBJECT) $(TRAINER_OBJECTS) $(GPU_OBJECTS) $(BUILD)/engine-link
	$(link_engine) $(GPU_LIBS)

include $(srcdir)/test/engine.mk
-include $(shell find $(ENGINE_BUILD) -name '*.d' 2>/dev/null)

.PHONY: engine FORCE
