/* Several GPUs, as the test layer presents them on a real card or on the emulator. */
#include <cuda_runtime_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/support/memory.h"
#include "kernels.h"
#include "ways.h"

static const Way ways[] = {
    {"[0] gives the CPU's bytes", 1, {0}, REDUCE_AUTO, "1"},
    {"[0,1] with peer access gives the CPU's bytes", 2, {0, 1}, REDUCE_PEER, "1"},
    {"[0,1] without peer access gives the CPU's bytes", 2, {0, 1}, REDUCE_AUTO, "0"},
    {"[1,0,2] with peer access gives the CPU's bytes", 3, {1, 0, 2}, REDUCE_AUTO, "1"},
    {"[1,0,2] without peer access gives the CPU's bytes", 3, {1, 0, 2}, REDUCE_AUTO, "0"},
    {"[0,0,1,2] with peer access gives the CPU's bytes", 4, {0, 0, 1, 2}, REDUCE_PEER, "1"},
    {"[0,0,1,2] without peer access gives the CPU's bytes", 4, {0, 0, 1, 2}, REDUCE_AUTO, "0"},
    {"[2,2] gives the CPU's bytes", 2, {2, 2}, REDUCE_AUTO, "0"},
    {"[0,1] with falsely claimed peer access gives the CPU's bytes", 2, {0, 1}, REDUCE_AUTO, "2"},
};

static const Way *const by_peer = &ways[1];

static JobSize emulated_size(int number)
{
    return number % 10 == 3 ? (JobSize){1200, 70, 2, 1} : (JobSize){5000, 6, 3, 2};
}

static JobSize real_size(int number)
{
    return (JobSize){20000, number % 4 == 0 ? 100 : 20, 6, 3};
}

static RandomJob line_job(int32_t rows)
{
    RandomJob job = {.table = table_create(rows, "ff", "d"),
                     .header = job_for(OBJECTIVE_REGRESSION, 2)};

    job.header.parameters.max_depth = 2;
    for (int32_t row = 0; row < rows; row++) {
        table_set(job.table, row, 0, row);
        table_set(job.table, row, 1, row % 7);
        table_set(job.table, row, 2, sqrt(row) + row % 7);
    }
    job.reference = table_train(job.table, job.header);
    return job;
}

static void train_by_peer(void)
{
    RandomJob job = line_job(500);
    const char *peers = getenv("BONSAI_TEST_PEERS");

    job.header.execution = way_execution(&(Way){"", 2, {0, 1}, REDUCE_PEER, peers});
    table_train(job.table, job.header);
}

static void pass_foreign_memory_to_a_kernel(void)
{
    const Backend *backend = cuda_backend();
    Device *first = backend->open(0, 0);
    Device *second = backend->open(1, 0);

    backend->add_words(second, backend->allocate(first, 8), backend->allocate(second, 8), 1);
}

static void record_a_foreign_event(void)
{
    const Backend *backend = cuda_backend();
    Device *first = backend->open(0, 0);
    Device *second = backend->open(1, 0);

    second->progress = first->progress;
    backend->follow(first, second);
}

static bool fails_when(const char *setting, const char *value, const char *text)
{
    setenv(setting, value, 1);
    const bool failed = fails_with(train_by_peer, text);
    unsetenv(setting);
    return failed;
}

/* A child process cannot use CUDA once its parent has, so these come first. */
static void check_failures(void)
{
    check(fails_when("BONSAI_TEST_LOST_SWITCH", "1", "test layer") &&
              fails_when("BONSAI_TEST_LOST_SWITCH", "90", "test layer"),
          "the layer catches a missing cudaSetDevice, at the start and in boosting");
    if (CUDART_VERSION >= 12040)
        check(fails_with(pass_foreign_memory_to_a_kernel, "without peer access"),
              "the layer catches a kernel that is given another device's memory");
    check(fails_with(record_a_foreign_event, "an event of device 0"),
          "the layer catches an event on the wrong device");
    check(fails_when("BONSAI_TEST_PEERS", "0", "cannot copy to each other") &&
              fails_when("BONSAI_TEST_PEERS", "2", "cannot copy to each other"),
          "forcing peer copies is an error where they are absent or lose data");
    check(fails_when("BONSAI_TEST_PEERS", "3", "cannot copy to each other"),
          "or where they go astray, though the sender can read them back");
    check(fails_when("BONSAI_TEST_PEERS", "4", "cannot copy to each other"),
          "or where they work in one direction only");
    check(fails_when("BONSAI_TEST_FAULTY_DEVICE", "1", "GPU 1 failed"),
          "a kernel that fails on one shard ends the job with an error that names the GPU");
}

static void check_uneven_cards(void)
{
    RandomJob job = line_job(130000);
    char *report;

    setenv("BONSAI_TEST_SMALL_DEVICE", "1", 1);
    job.header.execution = way_execution(by_peer);
    Model *model = table_train_from(job.table, job.header, NULL, &report);
    unsetenv("BONSAI_TEST_SMALL_DEVICE");

    char *counts = strchr(strstr(report, "rows_per_shard"), '[');
    const long large = strtol(counts + 1, &counts, 10);
    const long small = strtol(counts + 1, NULL, 10);
    printf("# %ld and %ld rows\n", large, small);
    check(small > 0 && small < large * 9 / 10 && same_bytes(model, job.reference),
          "a card with little free memory gets fewer rows, and the model is the same");
    memory_release(report);
    model_destroy(model);
    random_job_destroy(&job);
}

static void check_unified_memory(void)
{
    const Backend *backend = cuda_backend();

    memory_set_limit(0);
    const int64_t usual_limit = memory_limit();
    setenv("BONSAI_TEST_UNIFIED_DEVICE", "0", 1);
    Device *device = backend->open(0, 0);
    unsetenv("BONSAI_TEST_UNIFIED_DEVICE");

    const int64_t budget = backend->available(device);
    check(budget > 132 * MEGABYTE, "a card that uses the host's memory may have the page cache's");
    check(memory_limit() < usual_limit && memory_limit() + budget < memory_room(""),
          "and the same memory is not promised to both the card and the host");
    backend->close(device);
}

static void check_empty_shards(void)
{
    RandomJob job = line_job(2);

    check(random_job_agrees(&job, way_execution(&ways[3])), "a shard may have no rows");
    random_job_destroy(&job);
}

/* With 64 kB of shared memory, as on the oldest cards that are supported, strips are narrower. */
static void check_small_shared_memory(void)
{
    bool agree = true;
    int wide_jobs = 0;

    setenv("BONSAI_TEST_SHARED_KB", "64", 1);
    for (int number = 0; number < 6; number++) {
        RandomJob job = random_job_create(number, (JobSize){1200, 90, 2, 1});
        wide_jobs += job.table->columns > 32;
        agree &= random_job_agrees(&job, way_execution(ways));
        random_job_destroy(&job);
    }
    unsetenv("BONSAI_TEST_SHARED_KB");
    check(agree && wide_jobs >= 2, "a card with little shared memory gives the CPU's bytes");
}

/* A tree that draws only the second column cannot split, and must forget the last one's leaves. */
static void check_unsplit_trees(void)
{
    RandomJob job = {.table = table_create(1001, "dd", "d"),
                     .header = job_for(OBJECTIVE_REGRESSION, 10)};
    int unsplit_after_split = 0;

    job.header.parameters.max_depth = 2;
    job.header.parameters.colsample_bytree = 0.5;
    for (int32_t row = 0; row < job.table->rows; row++) {
        table_set(job.table, row, 0, row);
        table_set(job.table, row, 1, row == 0);
        table_set(job.table, row, table_role(job.table, ROLE_LABEL), sqrt(row));
    }
    job.header.parameters.min_samples_leaf = 2;
    job.reference = table_train(job.table, job.header);
    for (int32_t tree = 1; tree < job.reference->tree_count; tree++)
        unsplit_after_split += job.reference->trees[tree].node_count == 1 &&
                               job.reference->trees[tree - 1].node_count > 1;
    check(unsplit_after_split > 0 && random_job_agrees(&job, way_execution(ways)),
          "trees without a split, among others, give the CPU's bytes");
    random_job_destroy(&job);
}

static bool has_card(void)
{
    DeviceList list;
    int status;

    const pid_t child = fork();
    if (child == 0) {
        cuda_list_devices(&list, 0);
        _exit(list.count > 0);
    }
    return waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 1;
}

int main(void)
{
    DeviceList list;

    setenv("BONSAI_TEST_DEVICES", "3", 1);
    if (!has_card()) {
        skip("several devices on one real card", "there is no GPU");
        return done_testing();
    }
    check_failures();

    cuda_list_devices(&list, 0);
    const bool emulated = strstr(list.devices[0].name, "Emulated") != NULL;
    check_ways(ways, sizeof ways / sizeof *ways, emulated, JOB_KINDS,
               emulated ? emulated_size : real_size);
    check_automatic(
        ways, 2, emulated ? 1 : 3,
        (JobSize){.rows = emulated ? 130 : 2000, .columns = 2, .rounds = emulated ? 3 : 0});
    check_classes(ways, 2, 400);
    check_words(ways, 2, 3, (JobSize){.rows = 800, .depth = 3, .rounds = 2});
    check_searches(ways, 2, 2, (JobSize){.rows = 400, .columns = 6, .depth = 2, .rounds = 2});
    check_uneven_cards();
    check_unified_memory();
    check_empty_shards();
    check_unsplit_trees();
    check_budgets(by_peer, 40000, 61);
    if (emulated)
        check_small_shared_memory();
    return done_testing();
}
