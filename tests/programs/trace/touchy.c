/* Does what a profiler could spoil, and has no MPI. */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

extern int MPI_Query_thread(int *) __attribute__((weak));

static int has_time(long milliseconds) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;
}

static void *idle(void *unused) {
    pause();
    return unused;
}

static void *spin(void *unused) {
    volatile char used[6000] = {0};
    while (has_time(100)) for (size_t at = 0; at < sizeof used; at++) used[at]++;
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_attr_t small;
    void *frames[8];
    /* One entry with no instructions, as a compiler at run time would register. */
    static unsigned table[] = {12, 0, 0x78010001, 0x10, 0};

    if (MPI_Query_thread || open("/dev/null", O_RDONLY) < 0) abort();
    pthread_create(&thread, NULL, idle, NULL);
    pthread_cancel(thread);
    pthread_join(thread, NULL);

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16384);
    pthread_create(&thread, &small, spin, NULL);
    pthread_join(thread, NULL);

    dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_GLOBAL);
    ((void (*)(void *))dlsym(NULL, "__register_frame"))(table);
    while (has_time(200)) backtrace(frames, 8);
    puts("passed");
    return 0;
}
