#include "listing/pipes.h"

#include "base/url.h"
#include "cache/disk_cache.h"
#include "listing/urls.h"
#include "source/spool.h"

/* The pipes among the inputs, in input order. */
struct pipe_list {
    SM_ARRAY(size_t) input_indexes;
    SM_ARRAY(struct sm_pipe *) pipes;
};

static int spool_pipes(struct sm_listing *listing, struct sm_pipe *const *pipes, size_t pipe_count,
                       struct sm_error *err)
{
    const char *directory = nullptr;

    for (size_t i = 0; i < pipe_count; i++) {
        if ((pipes[i]->spool_fd = sm_disk_cache_open_scratch(listing->store, &directory, err)) < 0)
            return -1;
        sm_notice(listing->runtime,
                  "%s: copying the pipe to a scratch file in %s, as this needs the whole input",
                  SM_ESCAPED(pipes[i]->path), SM_ESCAPED(directory));
    }
    return pipe_count ? sm_spool_pipes(pipes, pipe_count, listing->runtime, directory, err) : 0;
}

/* A name with an extension decides as it does for a file. */
static bool is_unnamed_zip(const struct sm_pipe *pipe)
{
    char magic[4];

    return !strchr(basename(pipe->path), '.') &&
           sm_read_at(pipe->spool_fd, magic, sizeof magic, 0) == sizeof magic &&
           (memcmp(magic, "PK\3\4", sizeof magic) == 0 ||
            memcmp(magic, "PK\5\6", sizeof magic) == 0);
}

int sm_listing_add_pipe(struct sm_listing *listing, struct sm_pipe *pipe, struct sm_error *err)
{
    if (pipe->spool_fd < 0 && spool_pipes(listing, &pipe, 1, err) < 0)
        return -1;
    struct sm_listing_entry entry = {.path = sm_copy_string(pipe->path, err),
                                     .real_path = sm_copy_string(pipe->real_path, err),
                                     .ops = &sm_spool_ops,
                                     .state = sm_pipe_hold(pipe)};

    return sm_listing_add_file(listing, &entry, is_unnamed_zip(pipe), err);
}

static int add_url(struct sm_listing *listing, const char *url, struct sm_error *err)
{
    struct sm_pipe *download = nullptr;
    int result = sm_listing_add_url(listing, url, &download, err);

    if (download)
        result = sm_listing_add_pipe(listing, download, err);
    sm_pipe_release(download);
    return result;
}

/* Appends an input that is not a pipe. */
static int add_path(struct sm_listing *listing, const char *input, const char *stdin_name,
                    struct sm_error *err)
{
    char real_path[PATH_MAX];

    if (sm_url_get_scheme(input) != SM_URL_NONE)
        return add_url(listing, input, err);
    if (!sm_is_stdin(input) || (!stdin_name && strcmp(input, SM_STDIN) != 0) ||
        !sm_resolve_stdin_file(real_path))
        return sm_listing_add(listing, input, err);
    struct sm_listing_entry entry = {.path =
                                         sm_copy_string(stdin_name ? stdin_name : real_path, err),
                                     .real_path = sm_copy_string(real_path, err)};

    return sm_listing_add_file(listing, &entry, false, err);
}

/* Two readers of one pipe would each get a part of its bytes. */
static int check_distinct(const struct pipe_list *list, struct sm_error *err)
{
    const struct sm_pipe *last = list->pipes.items[list->pipes.count - 1];

    for (size_t i = 0; i + 1 < list->pipes.count; i++)
        if (strcmp(list->pipes.items[i]->real_path, last->real_path) == 0)
            return sm_fail_in(err, EINVAL, last->path,
                              "the pipe is given twice, but can be read only once");
    return 0;
}

static int open_pipes(struct pipe_list *list, const sm_string_list *inputs, const char *stdin_name,
                      struct sm_pipe *first_pipe, struct sm_error *err)
{
    bool has_stdin = false;

    for (size_t i = 0; i < inputs->count; i++) {
        has_stdin |= sm_is_stdin(inputs->items[i]);
        if (((first_pipe && i == 0) || sm_is_pipe(inputs->items[i])) &&
            SM_PUSH(list->input_indexes, err, i) < 0)
            return -1;
    }
    if (stdin_name && !has_stdin && list->input_indexes.count != 1)
        return sm_fail(err, EINVAL, "--stdin-name needs the input '-', or exactly one pipe");
    for (size_t i = 0; i < list->input_indexes.count; i++) {
        const char *input = inputs->items[list->input_indexes.items[i]];
        const char *name = !has_stdin || sm_is_stdin(input) ? stdin_name : nullptr;

        if (SM_PUSH(list->pipes, err, nullptr) < 0)
            return -1;
        list->pipes.items[i] =
            first_pipe && i == 0 ? sm_pipe_hold(first_pipe) : sm_pipe_open(input, name, err);
        if (!list->pipes.items[i] || check_distinct(list, err) < 0)
            return -1;
    }
    return 0;
}

int sm_listing_add_inputs(struct sm_listing *listing, const sm_string_list *inputs,
                          const char *stdin_name, struct sm_pipe *first_pipe, struct sm_error *err)
{
    struct pipe_list list = {};
    int result = open_pipes(&list, inputs, stdin_name, first_pipe, err);

    for (size_t i = 0, next = 0; result == 0 && i < inputs->count; i++) {
        if (next == list.pipes.count || list.input_indexes.items[next] != i)
            result = add_path(listing, inputs->items[i], stdin_name, err);
        else if (next == 0 && spool_pipes(listing, list.pipes.items, list.pipes.count, err) < 0)
            result = -1;
        else
            result = sm_listing_add_pipe(listing, list.pipes.items[next++], err);
    }
    for (size_t i = 0; i < list.pipes.count; i++)
        sm_pipe_release(list.pipes.items[i]);
    free((void *)list.pipes.items);
    free(list.input_indexes.items);
    return result;
}
