/* Counts the records of each split: cc count.c $(pkg-config --cflags --libs splitmount) */
#include <splitmount.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct sm_error err = {.message = "usage: count INPUT"};
    struct sm_options *options = sm_options_new(&err);
    bool ok = options && argc == 2 && sm_options_add_input(options, argv[1], &err) == 0 &&
              sm_options_set(options, "split-size", "16M", &err) == 0;
    struct sm_plan *plan = ok ? sm_plan_open(options, &err) : NULL;
    struct sm_plan_info info = {0};
    size_t total = 0;
    int status = plan ? 0 : -1;

    if (plan)
        sm_plan_get_info(plan, &info);
    for (size_t split = 0; status == 0 && split < info.split_count; split++) {
        struct sm_reader *reader = sm_reader_open(plan, split, SM_ALL, &err);
        struct sm_record record;
        while ((status = reader ? sm_reader_next(reader, &record, &err) : -1) > 0)
            total++; /* record.value.data and record.value.size are the record */
        sm_reader_close(reader);
    }
    if (status == 0)
        printf("%zu records in %zu splits\n", total, info.split_count);
    else
        (void)fprintf(stderr, "%s\n", err.message);
    sm_plan_close(plan);
    sm_options_free(options);
    return status < 0;
}
