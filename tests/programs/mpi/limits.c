/* Very large messages, very many messages, and what a job costs while it waits. */
#define _GNU_SOURCE
#include <limits.h>
#include <sched.h>
#include <unistd.h>

#include "check.h"

/* A number from a process's status file. */
static long process_status(int process, const char *field) {
    char path[64], line[256];
    long value = -1;
    snprintf(path, sizeof path, "/proc/%d/status", process);
    FILE *file = fopen(path, "r");
    CHECK(file);
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, field, strlen(field))) continue;
        const char *text = line + strlen(field) + 1;
        value = strcmp(field, "State") ? atol(text) : text[1];
    }
    fclose(file);
    CHECK(value >= 0);
    return value;
}

/* Only marks are written and read, so the sender's other pages never need memory. */
static void a_message_may_pass_two_gibibytes(void) {
    enum { LENGTH = (1 << 28) + 1000, MARKS = 65521 };
    uint64_t *data = allocate((size_t)LENGTH * sizeof *data);
    if (rank == 0) {
        for (int at = LENGTH - 1; at >= 0; at -= MARKS) data[at] = at + 1;
        MPI_Send(data, LENGTH, MPI_UINT64_T, 1, 0, WORLD);
    } else {
        MPI_Status status;
        MPI_Count bytes;
        MPI_Recv(data, LENGTH, MPI_UINT64_T, 0, 0, WORLD, &status);
        CHECK_STATUS(status, 0, 0, MPI_UINT64_T, LENGTH);
        CHECK_EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), MPI_UNDEFINED);
        MPI_Get_elements_x(&status, MPI_BYTE, &bytes);
        CHECK_EQUAL(bytes, 8LL * LENGTH);
        for (int at = LENGTH - 1; at >= 0; at -= MARKS) CHECK_EQUAL(data[at], at + 1);
    }
    free(data);
}

/* The sender's type names one block again and again, and its last repeat is past 4 GiB. */
static void a_derived_type_may_pass_four_gibibytes(void) {
    enum { BLOCK = 1 << 20, BLOCKS = 4100 };
    static unsigned char block[BLOCK];
    MPI_Datatype type;
    MPI_Type_vector(BLOCKS, BLOCK, 0, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    if (rank == 0) {
        fill(block, BLOCK, 1);
        MPI_Send(block, 1, type, 1, 0, WORLD);
    } else {
        MPI_Status status;
        MPI_Probe(0, 0, WORLD, &status);
        CHECK_STATUS(status, 0, 0, MPI_INT, BLOCKS * (BLOCK / 4));
        /* The standard forbids overlap in a receive; here it saves 4 GiB of memory. */
        MPI_Recv(block, 1, type, 0, 0, WORLD, &status);
        CHECK_STATUS(status, 0, 0, type, 1);
        CHECK_EQUAL(filled(block, BLOCK, 1), BLOCK);
    }
    MPI_Type_free(&type);
}

/* Rank 0 asks first for each sender's last message, so all the others are unexpected. */
static void flood(int messages, int size) {
    TRYING("%d messages of %d bytes", messages, size);
    unsigned char *data = allocate(size + messages);
    MPI_Request *requests = allocate(messages * sizeof *requests);
    if (rank > 0) {
        fill(data, size + messages, rank);
        for (int at = 0; at < messages; at++) {
            MPI_Isend(data + at, size, MPI_BYTE, 0, 0, WORLD, &requests[at]);
        }
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
        for (int at = 0; at < messages; at++) MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
    }
    for (int peer = 1; rank == 0 && peer < ranks; peer++) {
        MPI_Recv(NULL, 0, MPI_BYTE, peer, 1, WORLD, MPI_STATUS_IGNORE);
    }
    for (int peer = 1; rank == 0 && peer < ranks; peer++) {
        unsigned char *in = allocate(size);
        fill(data, size + messages, peer);
        for (int at = 0; at < messages; at++) {
            MPI_Recv(in, size, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(!memcmp(in, data + at, size));
        }
        free(in);
    }
    free(requests);
    free(data);
    MPI_Barrier(WORLD);
}

static void check_peak_memory(void) {
    long peak_mebibytes = process_status(getpid(), "VmHWM") / 1024;
    if (peak_mebibytes > 150) FAIL("this rank grew to %ld MiB", peak_mebibytes);
}

/* On three ranks each of the larger floods is about 400 MB. */
static void a_flood_of_short_messages_is_not_all_held_in_memory(void) {
    flood(100000, 8);
    flood(100000, 2000);
    check_peak_memory();
}

static void a_flood_of_long_messages_is_not_all_held_in_memory(void) {
    flood(25000, 8000);
    flood(3000, 65536);
    check_peak_memory();
}

/* Returns once `process` has slept, without waking, through many looks in a row. */
static void wait_until_asleep(int process) {
    long last = -1;
    for (int quiet = 0; quiet < 3000; sched_yield()) {
        long switches = process_status(process, "voluntary_ctxt_switches");
        quiet = process_status(process, "State") == 'S' && switches == last ? quiet + 1 : 0;
        last = switches;
    }
}

static void a_waiting_rank_sleeps_until_it_is_needed(void) {
    static unsigned char data[1 << 24];
    int waiter = getpid();
    MPI_Bcast(&waiter, 1, MPI_INT, 1, WORLD);
    for (int call = 0; call < 5; call++) {
        if (rank == 0) wait_until_asleep(waiter);
        if (call == 0) MPI_Barrier(WORLD);
        if (call == 1) MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_BYTE, MPI_BOR, WORLD);
        if (call < 2) continue;
        int size = call == 4 ? sizeof data : 1, sender = call == 2 ? 0 : 1;
        if (rank == sender) {
            MPI_Ssend(data, size, MPI_BYTE, next, 0, WORLD);
        } else {
            MPI_Recv(data, size, MPI_BYTE, sender, 0, WORLD, MPI_STATUS_IGNORE);
        }
    }
}

static void a_large_job_reduces_and_shares_memory_only_with_its_partners(void) {
    int sum, value = rank;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(sum, ranks * (ranks - 1) / 2);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, previous);

    /* Less than a page for each other rank, and so far less than a ring in each direction. */
    long shared_kibibytes = process_status(getpid(), "RssShmem"), total;
    MPI_Allreduce(&shared_kibibytes, &total, 1, MPI_LONG, MPI_SUM, WORLD);
    if (total / ranks > ranks * sysconf(_SC_PAGESIZE) / 1024) {
        FAIL("a rank shares %ld KiB on average", total / ranks);
    }
}

static void nothing_is_kept_in_dev_shm(void) {
    char line[PATH_MAX + 200];
    static char data[1 << 22];
    MPI_Bcast(data, sizeof data, MPI_CHAR, 0, WORLD);
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        if (strstr(line, " /dev/shm/")) FAIL("it maps %s", line);
    }
    fclose(maps);
}

CASES(CASE(a_message_may_pass_two_gibibytes), CASE(a_derived_type_may_pass_four_gibibytes),
      CASE(a_flood_of_short_messages_is_not_all_held_in_memory),
      CASE(a_flood_of_long_messages_is_not_all_held_in_memory),
      CASE(a_waiting_rank_sleeps_until_it_is_needed),
      CASE(a_large_job_reduces_and_shares_memory_only_with_its_partners),
      CASE(nothing_is_kept_in_dev_shm))
