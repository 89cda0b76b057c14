/* Legal programs that lean on a rule which few others do. */
#define _GNU_SOURCE
#include <stddef.h>
#include <sys/mman.h>

#include "check.h"

typedef struct {
    long before[40];
    double value;
    long after[40];
} Record;

static void keep_larger_record(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    const Record *left = in;
    Record *right = inout;
    for (int at = 0; at < *count; at++) {
        if (left[at].value > right[at].value) right[at] = left[at];
    }
}

static void an_operation_may_copy_the_fields_that_its_type_leaves_out(void) {
    MPI_Datatype field, type;
    MPI_Op op;
    const MPI_Aint offset = offsetof(Record, value);
    MPI_Type_create_hindexed_block(1, 1, &offset, MPI_DOUBLE, &field);
    MPI_Type_create_resized(field, 0, sizeof(Record), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(keep_larger_record, 1, &op);
    for (int count = 1; count <= 3; count++) {
        Record records[3] = {{.value = -rank}, {.value = rank}, {.value = 1}};
        MPI_Allreduce(MPI_IN_PLACE, records, count, type, op, WORLD);
        CHECK_EQUAL(records[0].value, 0);
        CHECK_EQUAL(records[1].value, count > 1 ? ranks - 1 : rank);
    }
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    MPI_Type_free(&field);
}

static void a_broadcast_only_reads_at_its_root(void) {
    enum { LENGTH = 1 << 20 };
    unsigned char *data = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    if (rank == 1) {
        fill(data, LENGTH, 5);
        CHECK_EQUAL(mprotect(data, LENGTH, PROT_READ), 0);
    }
    MPI_Bcast(data, LENGTH, MPI_BYTE, 1, WORLD);
    CHECK_EQUAL(filled(data, LENGTH, 5), LENGTH);
    munmap(data, LENGTH);
}

static void a_request_that_is_always_complete_starves_no_other(void) {
    if (rank == 1) MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD);
    if (rank != 0) return;
    int received = 0, count, indices[2];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(&received, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
    while (requests[0] != MPI_REQUEST_NULL) {
        MPI_Isend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
        MPI_Waitsome(2, requests, &count, indices, statuses);
    }
    CHECK_EQUAL(received, 1);
}

CASES(CASE(an_operation_may_copy_the_fields_that_its_type_leaves_out), CASE(a_broadcast_only_reads_at_its_root),
      CASE(a_request_that_is_always_complete_starves_no_other))
