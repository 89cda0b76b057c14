/* Prints "ready", and then the number of each signal that it gets. SIGTERM ends it with status 0. */
#include <signal.h>
#include <stdio.h>

int main(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int number = 0; number != SIGTERM;) {
        if (sigwait(&all, &number) != 0) return 2;
        printf("got %d.\n", number);
    }
    return 0;
}
