#include "mount/state_directory.h"

#include "base/io.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_HOME "/dev/null" /* under which nothing can be made */

/* mount(8) and service managers may leave HOME unset. A static program cannot call getpwuid. */
static const char *get_home_directory()
{
    const char *home = getenv("HOME");
    if (home && home[0] == '/')
        return home;
    FILE *accounts = fopen("/etc/passwd", "re");
    if (!accounts)
        return NO_HOME;
    const struct passwd *account;
    do
        account = fgetpwent(accounts);
    while (account && account->pw_uid != geteuid());
    fclose(accounts);
    return account ? account->pw_dir : NO_HOME;
}

void get_state_path(const char *name, char path[PATH_MAX])
{
    const char *state = getenv("XDG_STATE_HOME");
    if (state && state[0] == '/')
        snprintf(path, PATH_MAX, "%s/splitmount/%s", state, name);
    else
        snprintf(path, PATH_MAX, "%s/.local/state/splitmount/%s", get_home_directory(), name);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    sm_make_directories(path, S_IRWXU);
    *slash = '/';
}
