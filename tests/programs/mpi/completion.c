/* The wait and test families. */
#include "check.h"

enum { REQUESTS = 6 };

static int values[REQUESTS], indices[REQUESTS];
static MPI_Request requests[REQUESTS];
static MPI_Status statuses[REQUESTS];

/* Request 0 is null, and each other one waits for the tag that is its index. */
static void post_receives(void) {
    requests[0] = MPI_REQUEST_NULL;
    for (int tag = 1; tag < REQUESTS; tag++) {
        values[tag] = -1;
        MPI_Irecv(&values[tag], 1, MPI_INT, previous, tag, WORLD, &requests[tag]);
    }
}

/* The barrier keeps the message from a rank that is still checking that it has not come. */
static void release(int tag) {
    MPI_Barrier(WORLD);
    MPI_Send(&tag, 1, MPI_INT, next, tag, WORLD);
}

static void check_completed(int index, MPI_Status status) {
    CHECK(requests[index] == MPI_REQUEST_NULL && values[index] == index);
    CHECK_STATUS(status, previous, index, MPI_INT, 1);
}

static void check_empty(MPI_Status status) {
    CHECK_STATUS(status, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_INT, 0);
    CHECK(!ASK(MPI_Test_cancelled, &status));
}

static void any_gives_the_one_that_completed(void) {
    post_receives();
    for (int tag = REQUESTS - 1; tag > 0; tag--) {
        int index, done;
        MPI_Testany(REQUESTS, requests, &index, &done, statuses);
        CHECK(!done && index == MPI_UNDEFINED);
        release(tag);
        if (tag % 2) MPI_Waitany(REQUESTS, requests, &index, statuses);
        while (tag % 2 == 0 && !done) MPI_Testany(REQUESTS, requests, &index, &done, statuses);
        CHECK_EQUAL(index, tag);
        check_completed(index, statuses[0]);
    }
}

static void some_gives_each_completed_request_once(void) {
    for (int waiting = 0; waiting <= 1; waiting++) {
        int count;
        post_receives();
        MPI_Testsome(REQUESTS, requests, &count, indices, statuses);
        CHECK_EQUAL(count, 0);
        for (int parity = 1; parity <= 2; parity++) {
            int left = 0;
            for (int tag = parity; tag < REQUESTS; tag += 2, left++) release(tag);
            for (; left > 0; left -= count) {
                (waiting ? MPI_Waitsome : MPI_Testsome)(REQUESTS, requests, &count, indices,
                                                        statuses);
                CHECK(count >= waiting && count <= left);
                for (int done = 0; done < count; done++) {
                    CHECK_EQUAL(indices[done] % 2, parity % 2);
                    check_completed(indices[done], statuses[done]);
                }
            }
        }
    }
}

static void all_completes_nothing_until_everything_is_done(void) {
    for (int waiting = 0; waiting <= 1; waiting++) {
        int done = 0;
        post_receives();
        for (int tag = 2; tag < REQUESTS; tag++) release(tag);
        while (!done) MPI_Request_get_status(requests[2], &done, statuses);
        CHECK_STATUS(statuses[0], previous, 2, MPI_INT, 1);
        MPI_Testall(REQUESTS, requests, &done, statuses);
        CHECK(!done && requests[2] != MPI_REQUEST_NULL);
        release(1);
        if (waiting) MPI_Waitall(REQUESTS, requests, statuses);
        while (!waiting && !done) MPI_Testall(REQUESTS, requests, &done, statuses);
        check_empty(statuses[0]);
        for (int index = 1; index < REQUESTS; index++) check_completed(index, statuses[index]);
    }
}

static void null_and_inactive_requests_complete_with_an_empty_status(void) {
    MPI_Request idle[2] = {MPI_REQUEST_NULL};
    MPI_Recv_init(values, 1, MPI_INT, previous, 0, WORLD, &idle[1]);
    int done, index, count;
    for (int which = 0; which < 2; which++) {
        memset(statuses, 1, sizeof statuses);
        MPI_Wait(&idle[which], &statuses[0]);
        MPI_Test(&idle[which], &done, &statuses[1]);
        CHECK(done);
        MPI_Waitany(which + 1, idle, &index, &statuses[2]);
        CHECK_EQUAL(index, MPI_UNDEFINED);
        MPI_Testany(which + 1, idle, &index, &done, &statuses[3]);
        CHECK(done && index == MPI_UNDEFINED);
        for (int call = 0; call < 4; call++) check_empty(statuses[call]);
        MPI_Waitsome(which + 1, idle, &count, indices, statuses);
        CHECK_EQUAL(count, MPI_UNDEFINED);
        MPI_Testsome(which + 1, idle, &count, indices, statuses);
        CHECK_EQUAL(count, MPI_UNDEFINED);
    }
    MPI_Testall(0, NULL, &done, statuses);
    CHECK(done && idle[1] != MPI_REQUEST_NULL);
    MPI_Request_free(&idle[1]);
}

static void a_freed_send_is_still_delivered(void) {
    static unsigned char out[1 << 20], in[1 << 20];
    fill(out, sizeof out, 1);
    for (int size = 1; size <= (int)sizeof out; size *= 32) {
        MPI_Isend(out, size, MPI_BYTE, next, 0, WORLD, requests);
        MPI_Request_free(requests);
        CHECK(requests[0] == MPI_REQUEST_NULL);
        MPI_Recv(in, size, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(filled(in, size, 1), size);
    }
}

static void tens_of_thousands_of_requests_can_be_open(void) {
    enum { MANY = 20000 };
    static int out[MANY], in[MANY];
    static MPI_Request many[2 * MANY];
    for (int index = 0; index < MANY; index++) {
        MPI_Irecv(&in[index], 1, MPI_INT, previous, 0, WORLD, &many[index]);
    }
    for (int index = 0; index < MANY; index++) {
        out[index] = index;
        MPI_Isend(&out[index], 1, MPI_INT, next, 0, WORLD, &many[MANY + index]);
    }
    /* Volatile, or GCC takes the constant for an array with no room. */
    MPI_Status *volatile ignored = MPI_STATUSES_IGNORE;
    MPI_Waitall(2 * MANY, many, ignored);
    CHECK(!memcmp(in, out, sizeof in));
}

CASES(CASE(any_gives_the_one_that_completed),
      CASE(some_gives_each_completed_request_once),
      CASE(all_completes_nothing_until_everything_is_done),
      CASE(null_and_inactive_requests_complete_with_an_empty_status),
      CASE(a_freed_send_is_still_delivered),
      CASE(tens_of_thousands_of_requests_can_be_open))
