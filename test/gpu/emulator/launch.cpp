/* Runs a kernel's threads as fibers. */

/* The fortified longjmp refuses to jump between stacks. */
#undef _FORTIFY_SOURCE

#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <ucontext.h>

#include "cuda_runtime.h"

constexpr unsigned WARP = 32;
constexpr unsigned MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 32 << 10;
constexpr size_t SHARED_BYTES = 256 << 10;
constexpr int POISON = 0xa5;

dim3 threadIdx;
dim3 blockIdx;
dim3 gridDim;
thread_local int32_t dynamic_shared[SHARED_BYTES / sizeof(int32_t)];

namespace
{
enum class State {
    READY,
    AT_WARP,
    AT_BLOCK,
    DONE
};

struct Fiber {
    jmp_buf place;
    State state;
    bool started;
    unsigned meetings; /* of its warp */
};

std::map<const void *, emulator::Kernel> kernels;
Fiber fibers[MAX_THREADS];
alignas(64) char stacks[MAX_THREADS][STACK_BYTES];
jmp_buf scheduler;

/* A lane may reach its next meeting before the others have read this one's words. */
uint64_t warp_words[2][MAX_THREADS];
int block_votes;
int block_result;

const void *running_kernel;
void (*running_call)(const void *, void **);
void **running_arguments;

__attribute__((noinline)) void pause_fiber(State state)
{
    fibers[threadIdx.x].state = state;
    if (!_setjmp(fibers[threadIdx.x].place))
        _longjmp(scheduler, 1);
}

void fiber_main()
{
    for (;;) {
        running_call(running_kernel, running_arguments);
        pause_fiber(State::DONE);
    }
}

__attribute__((noinline)) void resume(unsigned thread)
{
    threadIdx.x = thread;
    if (_setjmp(scheduler))
        return;
    if (std::exchange(fibers[threadIdx.x].started, true))
        _longjmp(fibers[threadIdx.x].place, 1);

    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[threadIdx.x], 0, STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

/* Makes the fibers that wait in this state ready, which must be all of them or none. */
bool release(unsigned first, unsigned end, State state)
{
    unsigned waiting = 0;
    for (unsigned thread = first; thread < end; thread++)
        if (fibers[thread].state == state) {
            fibers[thread].state = State::READY;
            waiting++;
        }
    if (waiting > 0 && waiting < end - first) {
        fprintf(stderr, "only some threads of a warp or block reached a barrier\n");
        abort();
    }
    return waiting > 0;
}

void run_block(unsigned threads)
{
    for (unsigned thread = 0; thread < threads; thread++) {
        fibers[thread].state = State::READY;
        fibers[thread].meetings = 0;
    }
    do {
        for (unsigned first = 0; first < threads; first += WARP) {
            const unsigned end = std::min(first + WARP, threads);
            do {
                for (unsigned thread = first; thread < end; thread++)
                    resume(thread);
            } while (release(first, end, State::AT_WARP));
        }
        block_result = std::exchange(block_votes, 0);
    } while (release(0, threads, State::AT_BLOCK));
}
} // namespace

void emulator::declare(const void *kernel, const Kernel &description)
{
    kernels[kernel] = description;
}

int emulator::meet_block(bool vote)
{
    block_votes += vote;
    pause_fiber(State::AT_BLOCK);
    return block_result;
}

const uint64_t *emulator::meet_warp(uint64_t word)
{
    uint64_t *words = warp_words[fibers[threadIdx.x].meetings++ % 2];
    words[threadIdx.x] = word;
    pause_fiber(State::AT_WARP);
    return words + (threadIdx.x - threadIdx.x % WARP);
}

cudaError_t cudaFuncGetParamInfo(const void *kernel, size_t index, size_t *offset, size_t *size)
{
    const std::vector<size_t> &sizes = kernels.at(kernel).parameter_sizes;
    if (index >= sizes.size())
        return cudaErrorInvalidValue;
    *size = sizes[index];
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    int shared_limit;
    cudaDeviceGetAttribute(&shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
    if (blocks.x == 0 || blocks.y == 0 || blocks.y > 65535 || blocks.z == 0 || blocks.z > 65535 ||
        threads.x > MAX_THREADS || shared_bytes > (size_t)shared_limit)
        return cudaErrorInvalidValue;

    running_kernel = kernel;
    running_call = kernels.at(kernel).call;
    running_arguments = arguments;
    gridDim = blocks;
    for (blockIdx.z = 0; blockIdx.z < blocks.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < blocks.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < blocks.x; blockIdx.x++) {
                memset(dynamic_shared, POISON, shared_bytes);
                run_block(threads.x);
            }
    return cudaSuccess;
}
