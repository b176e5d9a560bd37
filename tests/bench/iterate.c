/* Reads every record through the library, on two threads: iterate INPUT [OPTION=VALUE]...
 *
 * Prints the number of records and the bytes in their values. */
#include <inttypes.h>
#include <pthread.h>
#include <splitmount.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct job {
    struct sm_plan *plan;
    size_t split_count;
    atomic_size_t next_split;
    _Atomic uint64_t records;
    _Atomic uint64_t value_bytes;
};

static void require(bool succeeded, const struct sm_error *err)
{
    if (succeeded)
        return;
    fprintf(stderr, "iterate: %s\n", err->message);
    _Exit(1);
}

static void read_split(struct job *job, size_t split)
{
    struct sm_error err;
    struct sm_record record;
    uint64_t records = 0;
    uint64_t value_bytes = 0;
    int status;

    struct sm_reader *reader = sm_reader_open(job->plan, split, SM_ALL, &err);
    require(reader, &err);
    while ((status = sm_reader_next(reader, &record, &err)) > 0) {
        records++;
        value_bytes += record.value.size;
    }
    require(status == 0, &err);
    sm_reader_close(reader);
    job->records += records;
    job->value_bytes += value_bytes;
}

static void *work(void *context)
{
    struct job *job = context;

    for (size_t split; (split = job->next_split++) < job->split_count;)
        read_split(job, split);
    return nullptr;
}

static struct sm_plan *open_plan(const char *input, char **settings)
{
    struct sm_error err;

    struct sm_options *options = sm_options_new(&err);
    require(options && sm_options_add_input(options, input, &err) == 0, &err);
    for (; *settings; settings++) {
        char *value = *settings;
        const char *name = strsep(&value, "=");
        require(sm_options_set(options, name, value, &err) == 0, &err);
    }
    struct sm_plan *plan = sm_plan_open(options, &err);
    require(plan, &err);
    sm_options_free(options);
    return plan;
}

int main(int argc, char **argv)
{
    struct sm_plan_info info;
    pthread_t second;

    require(argc >= 2, &(struct sm_error){.message = "usage: iterate INPUT [OPTION=VALUE]..."});
    struct job job = {.plan = open_plan(argv[1], argv + 2)};
    sm_plan_get_info(job.plan, &info);
    job.split_count = info.split_count;

    require(pthread_create(&second, nullptr, work, &job) == 0,
            &(struct sm_error){.message = "cannot start a thread"});
    work(&job);
    pthread_join(second, nullptr);
    sm_plan_close(job.plan);
    printf("%" PRIu64 " %" PRIu64 "\n", (uint64_t)job.records, (uint64_t)job.value_bytes);
    return 0;
}
