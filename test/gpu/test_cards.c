/*
 * Real GPUs give the CPU's bytes. It takes minutes, so an argument may choose one part: "ways",
 * "automatic", "classes", "words", "searches" or "budgets". With "small" it runs a few small jobs
 * of each instead, which suits compute-sanitizer.
 */
#include "ways.h"

static const Way one_card[] = {
    {"[0] gives the CPU's bytes", 1, {0}, REDUCE_AUTO, NULL},
    {"[0,0] by peer gives the CPU's bytes", 2, {0}, REDUCE_PEER, NULL},
    {"[0,0] by host gives the CPU's bytes", 2, {0}, REDUCE_HOST, NULL},
    {"[0,0,0] gives the CPU's bytes", 3, {0}, REDUCE_AUTO, NULL},
    {"[0,0,0,0] by peer gives the CPU's bytes", 4, {0}, REDUCE_PEER, NULL},
    {"[0,0,0,0] by host gives the CPU's bytes", 4, {0}, REDUCE_HOST, NULL},
    {"[0,0] gives the CPU's bytes", 2, {0}, REDUCE_AUTO, NULL},
};

static const Way two_cards[] = {
    {"[0,1] on distinct cards gives the CPU's bytes", 2, {0, 1}, REDUCE_AUTO, NULL},
    {"[1,0] by host on distinct cards gives the CPU's bytes", 2, {1, 0}, REDUCE_HOST, NULL},
};

static JobSize varied_size(int number)
{
    if (number % 29 == 0)
        return (JobSize){1500000, 6, 7, 2};
    if (number % 11 == 0)
        return (JobSize){40000, 10, 12, 2};
    return number % 4 == 0 ? (JobSize){10000, 200, 5, 3} : (JobSize){20000, 30, 7, 4};
}

static JobSize small_size(int number)
{
    return (JobSize){4000, number % 4 == 0 ? 70 : 8, 3, 1 + number % 2};
}

static bool is_chosen(const char *choice, const char *part)
{
    return choice == NULL || strcmp(choice, part) == 0;
}

static void check_small_jobs(void)
{
    check_classes(one_card, 2, 400);
    check_words(one_card, 2, 3, (JobSize){.rows = 800, .depth = 3, .rounds = 2});
    check_automatic(one_card, 1, 1, (JobSize){.rows = 130, .columns = 2, .rounds = 3});
    check_searches(one_card, 2, 2, (JobSize){.rows = 400, .columns = 6, .depth = 2, .rounds = 2});
    check_ways(one_card, 7, true, OBJECTIVE_COUNT, small_size);
    check_budgets(one_card, 20000, 61);
}

static void check_one_card(const char *choice)
{
    if (choice != NULL && is_chosen(choice, "small"))
        check_small_jobs();
    if (is_chosen(choice, "ways"))
        check_ways(one_card, 6, false, 2 * JOB_KINDS, varied_size);
    if (is_chosen(choice, "automatic"))
        check_automatic(one_card, 3, OBJECTIVE_COUNT, (JobSize){.rows = 4000, .columns = 8});
    if (is_chosen(choice, "classes")) {
        check_classes(one_card, 3, 400);
        check_classes(one_card, 3, 300000);
    }
    if (is_chosen(choice, "words"))
        check_words(one_card, 5, 12, (JobSize){.rows = 20000, .depth = 7, .rounds = 6});
    if (is_chosen(choice, "searches"))
        check_searches(one_card, 5, OBJECTIVE_COUNT, (JobSize){.rows = 4000, .columns = 10});
    if (is_chosen(choice, "budgets"))
        check_budgets(one_card, 200000, 93);
    if (tests_run == 0)
        check(false, "the argument names a part");
}

int main(int argc, char **argv)
{
    const char *choice = argc > 1 ? argv[1] : NULL;
    DeviceList list;

    cuda_list_devices(&list, 0);
    if (list.count == 0)
        skip("GPUs give the CPU's bytes", "there is no GPU");
    else
        check_one_card(choice);

    if (list.count < 2)
        skip("distinct cards give the CPU's bytes", "there are not two GPUs");
    else if (is_chosen(choice, "ways"))
        check_ways(two_cards, 2, false, JOB_KINDS, varied_size);
    return done_testing();
}
