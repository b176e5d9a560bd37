#include "format/plugin.h"

#include "base/buffer.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#ifdef SM_STATIC

/* A plug-in would bring in a second C library, with a heap of its own. */
int sm_plugin_load(const char *path, void **, struct sm_format *, struct sm_error *err)
{
    return sm_fail_in(err, EINVAL, path,
                      "a static splitmount cannot load plug-ins; use one from an ordinary `make`");
}

void sm_plugin_unload(void *)
{
}

#else

/* The size of struct sm_format in each supported ABI. A plug-in's table ends there, even if the
 * structure has grown since. */
static const size_t table_sizes[] = {
    [2] = offsetof(struct sm_format, hadoop_map_files) + sizeof(bool),
};

static_assert(SM_COUNT(table_sizes) == SM_FORMAT_ABI + 1, "each ABI needs a table size");

static int check_table(const struct sm_format *format, const char *path, struct sm_error *err)
{
    if (!format)
        return sm_fail_in(err, EINVAL, path, "not a plug-in: it does not define sm_plugin");
    if (format->abi < 0 || format->abi > SM_FORMAT_ABI || !table_sizes[format->abi])
        return sm_fail_in(err, EINVAL, path,
                          "the plug-in has interface version %d, not %d; set its .abi to "
                          "SM_FORMAT_ABI and recompile it with this release's splitmount_format.h",
                          format->abi, SM_FORMAT_ABI);
    if (!format->name || !format->name[0])
        return sm_fail_in(err, EINVAL, path, "the plug-in has no .name");
    if (!format->next && !format->has_contents && (format->header || format->sync || format->skip))
        return sm_fail_in(err, EINVAL, path,
                          "a plug-in with its own .header, .sync or .skip needs a .next too");
    return 0;
}

int sm_plugin_load(const char *path, void **library, struct sm_format *format, struct sm_error *err)
{
    char real_path[PATH_MAX];

    /* Given a bare name, dlopen would search the system's libraries and not this directory. */
    if (!realpath(path, real_path))
        return sm_fail_errno(err, path, "load the plug-in");
    *library = dlopen(real_path, RTLD_NOW | RTLD_LOCAL);
    if (!*library)
        return sm_fail_in(err, EINVAL, path, "cannot load the plug-in: %s", SM_ESCAPED(dlerror()));
    const struct sm_format *table = dlsym(*library, "sm_plugin");
    if (check_table(table, path, err) < 0)
        return -1;
    *format = (struct sm_format){};
    memcpy(format, table, table_sizes[table->abi]);
    return 0;
}

void sm_plugin_unload(void *library)
{
    if (library)
        dlclose(library);
}

#endif
