/* Loads the sentry once the program's own libraries are in. Were that preloaded itself, the system's libgcc_s
 * would displace one that the program brings, and a C library that does not suit it would stop the program. */
#include <dlfcn.h>

/* Before glibc 2.34, a program has it only if it has asked for it. */
#pragma weak dlopen
#pragma weak dlerror

__attribute__((constructor)) static void open_door(void) {
    if (dlopen && !dlopen("$ORIGIN/libmuster-sentry.so", RTLD_NOW | RTLD_NODELETE)) dlerror();
}
