# Finds the CUDA toolkit, and leaves NVCC empty if there is none that can build the kernels.
#
#   NVCC=             build without CUDA
#   CUDA_ARCH=90      build for one architecture, which is much quicker

OLDEST_CUDA = 11.8

cuda_release = $(shell $(1) --version | sed -n 's/.*, release \([0-9.]*\),.*/\1/p')
recent_nvcc = $(shell printf '%s\n' $(OLDEST_CUDA) $(or $(call cuda_release,$(1)), \
	$(error $(1) is not a CUDA compiler; NVCC= builds for the CPU alone)) | sort -CV && echo '$(1)')

# A distribution's old nvcc is often in PATH, with NVIDIA's newer one beside it.
ifeq ($(origin NVCC),undefined)
FOUND_NVCC := $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc)
NVCC := $(firstword $(foreach found,$(FOUND_NVCC),$(call recent_nvcc,$(found))) $(FOUND_NVCC))
endif

ifeq ($(NVCC),)
NO_CUDA_REASON := $(if $(filter file,$(origin NVCC)),there is no nvcc)
else ifeq ($(call recent_nvcc,$(NVCC)),)
NO_CUDA_REASON := $(NVCC) is CUDA $(call cuda_release,$(NVCC)), and GPUs need $(OLDEST_CUDA) or later
override NVCC :=
else
# Each way of packaging the toolkit puts its files somewhere else, and nvcc knows where.
CUDA_FOLDERS := $(shell $(NVCC) --dryrun -c any.cu 2>&1 | sed -n 's/^.. \(INCLUDES\|LIBRARIES\)=//p' | \
	tr -d '"')
CUDA_INCLUDE = $(patsubst -I%,-isystem %,$(filter -I%,$(CUDA_FOLDERS)))
GPU_LIBS = $(filter -L%,$(CUDA_FOLDERS)) -lcudart_static -lstdc++ -ldl -lrt -lpthread

# A card with no machine code of its own has the driver compile PTX, which must be for an
# architecture no later than the card's. The oldest one's therefore serves all.
CUDA_KNOWN := $(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code))
CUDA_ARCHS = $(or $(CUDA_ARCH),$(filter $(CUDA_KNOWN),75 80 86 89 90 100 110 120))
CUDA_PTX = $(if $(CUDA_ARCH),,$(firstword $(CUDA_ARCHS)) $(lastword $(CUDA_ARCHS)))

# Some distributions link programs as position-independent, though their compiler's default is not.
NVCC_FLAGS = -std=c++17 -O3 -lineinfo --fmad=false --threads 0 -Xcompiler -fPIE \
	-I$(srcdir)/src -I$(srcdir)/kernels $(if $(WERROR),--Werror all-warnings) \
	$(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	$(foreach arch,$(CUDA_PTX),-gencode arch=compute_$(arch),code=compute_$(arch))
endif
