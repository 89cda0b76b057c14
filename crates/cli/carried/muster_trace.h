/* Names parts of a program in muster's traces and profiles.
 *
 * It needs no library and works with any MPI, or none. Without `muster run --trace` or `--profile`,
 * each call does nothing. Before glibc 2.34, link with -ldl. */
#ifndef MUSTER_TRACE_H
#define MUSTER_TRACE_H

#include <dlfcn.h>
#include <string.h>

static __inline__ void muster_trace_note(int kind, const char *text, int light, int colour)
{
    typedef void recorder(int, const char *, size_t, int, int);
    static void *found;
    static int has_looked;
    void *address;
    recorder *note;

    if (!__atomic_load_n(&has_looked, __ATOMIC_ACQUIRE)) {
        /* A null handle is RTLD_DEFAULT, whose name takes _GNU_SOURCE. */
        __atomic_store_n(&found, dlsym(NULL, "muster_recorder_note"), __ATOMIC_RELAXED);
        __atomic_store_n(&has_looked, 1, __ATOMIC_RELEASE);
    }
    address = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (address) {
        memcpy(&note, &address, sizeof note);
        note(kind, text, text ? strlen(text) : 0, light, colour);
    }
}

/* Regions nest, and each thread has its own. */
#define muster_region_begin(name) muster_trace_note(0, name, 0, 0)
#define muster_region_end() muster_trace_note(1, NULL, 0, 0)

/* For the whole process, as MPI_Pcontrol(0) and MPI_Pcontrol(1). */
#define muster_trace_pause() muster_trace_note(2, NULL, 0, 0)
#define muster_trace_resume() muster_trace_note(3, NULL, 0, 0)

#endif
