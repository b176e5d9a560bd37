#include "base/shared_library.h"

#include <dlfcn.h>
#include <string.h>

#ifdef SM_STATIC

const char *sm_load_shared_library(const char *, const struct sm_symbol *, size_t, void *)
{
    return "a static build of splitmount cannot load libraries";
}

#else

const char *sm_load_shared_library(const char *soname, const struct sm_symbol *symbols,
                                   size_t symbol_count, void *functions)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);

    for (size_t i = 0; i < symbol_count; i++) {
        void *address = library ? dlsym(library, symbols[i].name) : nullptr;
        if (!address)
            return dlerror();
        memcpy((char *)functions + symbols[i].offset, &address, sizeof address);
    }
    return nullptr;
}

#endif
