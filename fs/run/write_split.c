#include "run/write_split.h"

#include "base/writer.h"
#include "common/file_util.h"
#include "output/part_extension.h"
#include "output/part_names.h"
#include "splitmount_output.h"

#include <fcntl.h>
#include <unistd.h>

char *make_staged_path(const struct run_settings *settings, const struct split *split,
                       enum sm_mate mate, const char *staging_directory)
{
    SM_AUTO_FREE struct sm_buffer name = {};

    append_part_name(settings, split, mate, &name);
    if (!settings->command)
        sm_buffer_printf(&name, "%s", get_staged_suffix(settings));
    return name.failed ? nullptr : format_string("%s/%s", staging_directory, name.data);
}

/* Sends `mate` of `split` to `file`, compressed if the part's name asks for that. */
static int send_part(const struct run_settings *settings, const struct split *split,
                     enum sm_mate mate, const struct sm_sink *file, struct sm_error *err)
{
    const char *codec = get_part_codec(settings);
    struct sm_sink sink = *file;

    if (!codec)
        return send_split(split, mate, settings->view, file, err);
    struct sm_compressor *compressor = sm_compressor_open(codec, sm_sink_get_writer(file), err);

    if (!compressor)
        return -1;
    sink.writer = sm_compressor_input(compressor);
    int result = send_split(split, mate, settings->view, &sink, err);

    if (result == 0)
        result = sm_compressor_finish(compressor, err);
    sm_compressor_close(compressor);
    return result;
}

int write_split(const struct run_settings *settings, const struct split *split,
                const char *staging_directory, struct sm_sink sink, struct sm_error *err)
{
    struct sm_plan_info info = get_plan_info(split->plan);
    bool is_each_mate = settings->mate == SM_ALL && settings->view != SM_VIEW_INFO;
    int result = 0;

    sink.compresses = true;
    for (size_t number = 0; result == 0 && number < (is_each_mate ? info.mate_count : 1);
         number++) {
        enum sm_mate mate = is_each_mate ? info.mates[number] : settings->mate;
        SM_AUTO_FREE char *path =
            make_staged_path(settings, split, is_each_mate ? mate : SM_ALL, staging_directory);

        if (!path)
            return sm_fail_memory(err);
        sink.fd = create_file(AT_FDCWD, path);
        if (sink.fd < 0)
            return sm_fail_errno(err, path, "create");
        result = send_part(settings, split, mate, &sink, err);
        if (close(sink.fd) < 0 && result == 0)
            result = sm_fail_errno(err, path, "write");
    }
    return result;
}
