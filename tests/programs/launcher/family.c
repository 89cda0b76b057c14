/* family stay|leave [daemon]: starts a child, and if asked a daemon in a session of its own, which
   has a child too. All ignore every signal that they can, keep the rank's output open and never
   end. The rank then prints "ready", and stays with them or exits. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void stay(int started) {
    close(started);
    for (;;) pause();
}

int main(int argc, char **argv) {
    int started[2];
    if (argc < 2 || pipe(started) != 0) return 2;
    for (int number = 1; number < NSIG; number++) signal(number, SIG_IGN);

    if (fork() == 0) stay(started[1]);
    if (argc > 2 && fork() == 0) {
        setsid();
        if (fork() != 0) _exit(0);
        if (fork() < 0) _exit(1);
        stay(started[1]);
    }

    char byte;
    close(started[1]);
    if (read(started[0], &byte, 1) != 0) return 2;
    puts("ready");
    fflush(stdout);
    if (strcmp(argv[1], "stay") == 0) stay(started[0]);
    return 0;
}
