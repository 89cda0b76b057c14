/* No MPI. It reads the clock for ever within a signal's handler, while another thread sleeps. */
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t started;

static void tick(int signal) {
    struct timespec now, nap = {0, 1000000};
    if (signal != SIGUSR1 || write(1, "ticking\n", 8) != 8) _exit(1);
    for (unsigned turn = 0;; turn++) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (turn % 100000 == 0) nanosleep(&nap, NULL);
    }
}

static void *idle(void *unused) {
    while (pthread_barrier_wait(&started) <= 0 && pause() < 0) continue; /* the pause */
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&thread, NULL, idle, NULL);
    pthread_barrier_wait(&started);
    signal(SIGUSR1, tick);
    raise(SIGUSR1); /* the signal */
    return 1;
}
