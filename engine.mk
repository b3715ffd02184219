# The training engine and its tests. It includes no PostgreSQL header, so it has its own flags.
#
#   NVCC=             build without CUDA
#   CUDA_ARCH=90      build for one architecture, which is much quicker
#   SANITIZE=address,undefined or SANITIZE=thread

BUILD ?= build
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
ENGINE_CC ?= $(CC)
ENGINE_CXX ?= $(CXX)
ENGINE_BUILD = $(BUILD)/engine$(if $(SANITIZE),-sanitized)

# Models are the same on all hardware only while no compiler fuses or reorders arithmetic.
ENGINE_COMMON = -O3 -g -Isrc -Ikernels -D_GNU_SOURCE -ffp-contract=off -fno-trapping-math \
	-fno-math-errno -fno-strict-aliasing -Wall -Wextra -Wno-unused-parameter $(WERROR) \
	$(if $(SANITIZE),-O1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
ENGINE_CFLAGS = -std=gnu11 -fopenmp $(ENGINE_COMMON) -Wmissing-prototypes
ENGINE_LINK = $(ENGINE_CC) -fopenmp $(if $(SANITIZE),-fsanitize=$(SANITIZE))

engine_objects = $(patsubst %,$(ENGINE_BUILD)/%.o,$(basename $(1)))
KERNEL_SOURCES = $(wildcard kernels/*.cu)
MODEL_OBJECTS = $(call engine_objects,$(wildcard src/model/*.c))
TRAINER_OBJECTS = $(MODEL_OBJECTS) $(call engine_objects, \
	$(filter-out src/engine/cuda/%,$(wildcard src/engine/*/*.c)))
MAIN_OBJECT = $(call engine_objects,src/engine/main.c)

ifeq ($(NVCC),)
GPU_OBJECTS = $(call engine_objects,src/engine/cuda/absent.c)
else
CUDA_HOME := $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
CUDA_KNOWN := $(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code))
CUDA_ARCHS = $(or $(CUDA_ARCH),$(filter $(CUDA_KNOWN),75 80 86 89 90 100 120))
NVCC_FLAGS = -std=c++17 -O3 -lineinfo --fmad=false --threads 0 -Isrc -Ikernels \
	$(if $(WERROR),--Werror all-warnings) \
	$(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	$(if $(CUDA_ARCH),,$(foreach arch,$(lastword $(CUDA_ARCHS)), \
		-gencode arch=compute_$(arch),code=compute_$(arch)))
GPU_OBJECTS = $(call engine_objects,src/engine/cuda/backend.c $(KERNEL_SOURCES))
GPU_LIBS = -L$(CUDA_HOME)/lib64 -L$(CUDA_HOME)/lib -lcudart_static -lstdc++ -ldl -lrt -lpthread
CUDA_INCLUDE = -isystem $(CUDA_HOME)/include
endif

# Each of these files changes with its text, so that nothing built another way is reused.
define remember
	@mkdir -p $(@D)
	@echo '$(1)' | cmp -s - $@ || echo '$(1)' >$@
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

$(ENGINE_BUILD)/%.o: %.cu $(ENGINE_BUILD)/cuda-flags
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -c -o $@ $<

link_engine = $(ENGINE_LINK) -o $@ $(filter %.o,$^) -lm

engine: $(BUILD)/bonsai-engine
$(BUILD)/bonsai-engine: $(MAIN_OBJECT) $(TRAINER_OBJECTS) $(GPU_OBJECTS) $(BUILD)/engine-link
	$(link_engine) $(GPU_LIBS)

include test/engine.mk
-include $(shell find $(ENGINE_BUILD) -name '*.d' 2>/dev/null)

.PHONY: engine FORCE
