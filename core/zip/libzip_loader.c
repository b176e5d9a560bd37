#include "zip/libzip_loader.h"

#ifdef SM_STATIC

#define ASSIGN_FUNCTION(name) functions->name = zip_##name;

int sm_libzip_load(struct sm_libzip *functions, const char *, struct sm_error *)
{
    SM_LIBZIP_FUNCTIONS(ASSIGN_FUNCTION)
    return 0;
}

#else

#include "base/buffer.h"
#include "base/shared_library.h"

#define ROW(name) {"zip_" #name, offsetof(struct sm_libzip, name)},

static const struct sm_symbol symbols[] = {SM_LIBZIP_FUNCTIONS(ROW)};

int sm_libzip_load(struct sm_libzip *functions, const char *path, struct sm_error *err)
{
    const char *failure =
        sm_load_shared_library(SM_LIBZIP_SONAME, symbols, SM_COUNT(symbols), functions);

    if (failure)
        return sm_fail_in(err, ENOTSUP, path,
                          "install libzip to read its members, or give --format whole: %s",
                          SM_ESCAPED(failure));
    return 0;
}

#endif
