/* Which receive gets which message: order, wildcards, probes and cancellation. */
#include "check.h"

enum { MESSAGES = 60, LARGEST = 200000 };

/* Sizes on both sides of every protocol switch, in no order. */
static int size_of(int message) {
    static const int sizes[] = {4, LARGEST, 40, 70000, 0, 3000, 20000};
    return sizes[message % COUNT(sizes)];
}

static unsigned char outgoing[MESSAGES][LARGEST], incoming[MESSAGES][LARGEST];
static MPI_Request sends[MESSAGES];

static void begin_sends(int destination) {
    for (int message = 0; message < MESSAGES; message++) {
        fill(outgoing[message], size_of(message), message * ranks + rank);
        MPI_Isend(outgoing[message], size_of(message), MPI_BYTE, destination, message % 3, WORLD,
                  &sends[message]);
    }
}

static void wait_for_sends(void) {
    for (int message = 0; message < MESSAGES; message++) {
        MPI_Wait(&sends[message], MPI_STATUS_IGNORE);
    }
}

static void check_message(const unsigned char *data, MPI_Status status, int source, int message) {
    TRYING("message %d from %d", message, source);
    CHECK_STATUS(status, source, message % 3, MPI_BYTE, size_of(message));
    CHECK_EQUAL(filled(data, size_of(message), message * ranks + source), size_of(message));
}

static void wildcards_take_each_senders_messages_in_order(void) {
    begin_sends(0);
    int *seen = allocate(ranks * sizeof(int));
    for (int left = rank == 0 ? ranks * MESSAGES : 0; left > 0; left--) {
        MPI_Status status;
        MPI_Recv(incoming[0], LARGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        check_message(incoming[0], status, status.MPI_SOURCE, seen[status.MPI_SOURCE]++);
    }
    wait_for_sends();
    free(seen);
}

static void a_tag_picks_its_messages_in_order_past_the_others(void) {
    begin_sends(next);
    for (int tag = 2; tag >= 0; tag--) {
        for (int message = tag; message < MESSAGES; message += 3) {
            MPI_Status status;
            MPI_Recv(incoming[0], LARGEST, MPI_BYTE, previous, tag, WORLD, &status);
            check_message(incoming[0], status, previous, message);
        }
    }
    wait_for_sends();
}

static void posted_receives_are_served_in_order_whatever_their_wildcards(void) {
    MPI_Request receives[MESSAGES];
    for (int message = 0; message < MESSAGES; message++) {
        MPI_Irecv(incoming[message], LARGEST, MPI_BYTE, message & 1 ? MPI_ANY_SOURCE : previous,
                  message & 2 ? MPI_ANY_TAG : message % 3, WORLD, &receives[message]);
    }
    MPI_Barrier(WORLD);
    begin_sends(next);
    for (int message = MESSAGES - 1; message >= 0; message--) {
        MPI_Status status;
        MPI_Wait(&receives[message], &status);
        check_message(incoming[message], status, previous, message);
    }
    wait_for_sends();
}

static void a_probe_describes_the_message_that_the_next_receive_gets(void) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Barrier(WORLD);
    begin_sends(next);
    for (int message = 0; message < MESSAGES; message++) {
        MPI_Status status;
        if (message % 2) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        do MPI_Iprobe(previous, MPI_ANY_TAG, WORLD, &found, &status);
        while (!found);
        MPI_Iprobe(previous, 3, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
        MPI_Recv(incoming[0], ASK(MPI_Get_count, &status, MPI_BYTE), MPI_BYTE, status.MPI_SOURCE,
                 status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
        check_message(incoming[0], status, previous, message);
    }
    wait_for_sends();
}

static void wildcards_see_no_other_communicator_and_no_collective(void) {
    MPI_Comm copy;
    MPI_Request request;
    int stray = -1, value = rank, done;
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, MPI_ANY_SOURCE, 0, copy, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, previous);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Bcast(outgoing[0], LARGEST, MPI_BYTE, 0, WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(WORLD);
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(stray, previous);
    MPI_Comm_free(&copy);
}

static void the_largest_tag_arrives_whole(void) {
    int *largest, value = 0;
    MPI_Status status;
    CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_TAG_UB, &largest) && *largest >= 32767);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, *largest, previous, MPI_ANY_TAG, WORLD, &status);
    CHECK_EQUAL(status.MPI_TAG, *largest);
}

static int cancel(MPI_Request *request) {
    MPI_Status status;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    return ASK(MPI_Test_cancelled, &status);
}

static void a_cancelled_receive_takes_no_message(void) {
    int untouched = -1, value = -1;
    MPI_Request request, persistent;
    MPI_Status status;
    MPI_Irecv(&untouched, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    MPI_Recv_init(&value, 1, MPI_INT, previous, 0, WORLD, &persistent);
    MPI_Start(&persistent);
    CHECK(cancel(&request) && cancel(&persistent));
    MPI_Barrier(WORLD);

    MPI_Start(&persistent);
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    MPI_Wait(&persistent, &status);
    CHECK(!ASK(MPI_Test_cancelled, &status) && untouched == -1 && value == previous);
    MPI_Request_free(&persistent);
}

static void a_matched_receive_is_not_cancelled(void) {
    int value = -1, done = 0;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, previous, 0, WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    while (!done) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    CHECK(!cancel(&request) && value == previous);
}

/* MPI lets a send's cancellation fail, but the wait after it may not depend on the receiver. */
static void a_send_is_either_cancelled_or_delivered(void) {
    for (int message = 0; message < 7; message++) {
        MPI_Request request;
        MPI_Status status;
        fill(outgoing[0], size_of(message), message * ranks + rank);
        MPI_Isend(outgoing[0], size_of(message), MPI_BYTE, next, message % 3, WORLD, &request);
        int cancelled = cancel(&request), found;
        MPI_Sendrecv_replace(&cancelled, 1, MPI_INT, next, 9, previous, 9, WORLD, &status);
        if (!cancelled) {
            MPI_Recv(incoming[0], LARGEST, MPI_BYTE, previous, message % 3, WORLD, &status);
            check_message(incoming[0], status, previous, message);
        }
        MPI_Iprobe(previous, message % 3, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
        MPI_Barrier(WORLD);
    }
}

CASES(CASE(wildcards_take_each_senders_messages_in_order),
      CASE(a_tag_picks_its_messages_in_order_past_the_others),
      CASE(posted_receives_are_served_in_order_whatever_their_wildcards),
      CASE(a_probe_describes_the_message_that_the_next_receive_gets),
      CASE(wildcards_see_no_other_communicator_and_no_collective),
      CASE(the_largest_tag_arrives_whole),
      CASE(a_cancelled_receive_takes_no_message),
      CASE(a_matched_receive_is_not_cancelled),
      CASE(a_send_is_either_cancelled_or_delivered))
