/* No MPI. It says what is preloaded for its children, and dies. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const char *preloads = getenv("LD_PRELOAD");
    puts(preloads ? preloads : "none");
    fflush(stdout);
    raise(SIGFPE); /* the end */
    return 0;
}
