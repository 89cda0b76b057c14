/* Rank 0 spends its processor time in `first`, and rank 1 in `second`, on a thread. The argument is
 * the milliseconds of that. A second one makes the kernel deny perf events before it starts again. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long milliseconds;
static volatile long sink;

static int has_time(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;
}

__attribute__((noinline)) static void first(void) {
    while (has_time()) for (int step = 0; step < 100000; step++) sink += step; /* first */
}

static void *second(void *unused) {
    while (has_time()) for (int step = 0; step < 100000; step++) sink ^= step; /* second */
    return unused;
}

__attribute__((noinline)) static long fibonacci(int number) {
    return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2);
}

static void deny_perf_events(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) abort();
}

int main(int argc, char **argv) {
    int rank, level;
    pthread_t thread;
    if (argc > 2) {
        deny_perf_events();
        execl(argv[0], argv[0], argv[1], (char *)NULL);
    }
    milliseconds = atol(argv[1]);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) first();
    if (rank == 1 && pthread_create(&thread, NULL, second, NULL) == 0) pthread_join(thread, NULL);
    sink = fibonacci(20);
    for (long round = 0; round < 100 * milliseconds; round++) MPI_Comm_size(MPI_COMM_WORLD, &level);
    MPI_Finalize();
    return 0;
}
