/* Matched probes, partitioned and generalized requests, MPI_Isendrecv, and buffers of communicators. */
#include "check.h"

enum { LONG = 600000 };

static void a_claimed_message_is_hidden_from_other_receives(void) {
    unsigned char *data = allocate(LONG), *room = allocate(LONG);
    int second;
    MPI_Request requests[3];
    MPI_Message message;
    MPI_Status status;
    fill(data, LONG, rank);
    MPI_Isend(data, LONG, MPI_BYTE, next, 4, WORLD, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, next, 4, WORLD, &requests[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
    CHECK_STATUS(status, previous, 4, MPI_BYTE, LONG);
    MPI_Recv(&second, 1, MPI_INT, previous, 4, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(second, previous);
    MPI_Imrecv(room, LONG, MPI_BYTE, &message, &requests[2]);
    CHECK(message == MPI_MESSAGE_NULL);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(filled(room, LONG, previous), LONG);

    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(NULL, 0, MPI_INT, &message, &status);
    CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, MPI_INT, 0);
    free(data);
    free(room);
}

static void partitions_arrive_before_the_rest_are_ready(void) {
    unsigned char *data = allocate(LONG), *room = allocate(LONG);
    MPI_Request send, receive;
    MPI_Status status;
    MPI_Psend_init(data, 6, LONG / 6, MPI_BYTE, next, 2, WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(room, 4, LONG / 4, MPI_BYTE, previous, 2, WORLD, MPI_INFO_NULL, &receive);
    for (int round = 0; round < 3; round++) {
        fill(data, LONG, rank + round);
        MPI_Start(&send);
        MPI_Start(&receive);
        MPI_Pready_range(0, 1, send);
        while (!ASK(MPI_Parrived, receive, 0)) continue;
        CHECK(filled(room, LONG, previous + round) >= LONG / 4);
        CHECK(!ASK(MPI_Parrived, receive, 1));
        MPI_Barrier(WORLD);
        MPI_Pready_list(4, (int[]){5, 3, 2, 4}, send);
        MPI_Wait(&receive, &status);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        CHECK_STATUS(status, previous, 2, MPI_BYTE, LONG);
        CHECK_EQUAL(filled(room, LONG, previous + round), LONG);
    }
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
    free(data);
    free(room);
}

static void empty_partitions_arrive_one_by_one(void) {
    MPI_Request requests[2];
    MPI_Psend_init(NULL, 4, 0, MPI_INT, rank, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(NULL, 2, 0, MPI_INT, rank, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 2, requests[0]);
    while (!ASK(MPI_Parrived, requests[1], 0)) continue;
    CHECK(!ASK(MPI_Parrived, requests[1], 1));
    MPI_Pready(3, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int at = 0; at < 2; at++) MPI_Request_free(&requests[at]);
}

static void partitioned_transfers_match_in_the_order_of_their_making(void) {
    int data[2] = {10, 20}, room[2] = {0, 0};
    MPI_Request sends[2], receives[2];
    for (int at = 0; at < 2; at++) {
        MPI_Psend_init(&data[at], 1, 1, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &sends[at]);
        MPI_Precv_init(&room[at], 1, 1, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &receives[at]);
    }
    MPI_Startall(2, receives);
    for (int at = 1; at >= 0; at--) {
        MPI_Start(&sends[at]);
        MPI_Pready(0, sends[at]);
        MPI_Wait(&sends[at], MPI_STATUS_IGNORE);
        MPI_Request_free(&sends[at]);
    }
    MPI_Waitall(2, receives, MPI_STATUSES_IGNORE);
    CHECK_INTS(room, 10, 20);
    for (int at = 0; at < 2; at++) MPI_Request_free(&receives[at]);
}

/* Each callback adds its letter to the log that is its state. */
static int query(void *log, MPI_Status *status) {
    strcat(log, "q");
    status->MPI_SOURCE = 5;
    status->MPI_TAG = 6;
    return MPI_Status_set_elements(status, MPI_INT, 7);
}

static int release(void *log) { return strcat(log, "f"), MPI_SUCCESS; }
static int cancel(void *log, int is_complete) { return strcat(log, is_complete ? "C" : "c"), 0; }

static void a_generalized_request_calls_back_in_order(void) {
    char log[16] = "";
    MPI_Request request, copy;
    MPI_Status status;
    int is_over;
    MPI_Grequest_start(query, release, cancel, log, &request);
    MPI_Test(&request, &is_over, &status);
    CHECK(!is_over);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    CHECK_STATUS(status, 5, 6, MPI_INT, 7);
    CHECK(request == MPI_REQUEST_NULL && !strcmp(log, "cCqf"));

    MPI_Grequest_start(query, release, cancel, log, &request);
    copy = request;
    MPI_Request_free(&request);
    CHECK(!strcmp(log, "cCqf"));
    MPI_Grequest_complete(copy);
    CHECK(!strcmp(log, "cCqff"));
}

static void one_request_sends_and_receives(void) {
    unsigned char *buffer = allocate(LONG);
    int heard;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    fill(buffer, LONG, rank);
    MPI_Isendrecv_replace(buffer, LONG, MPI_BYTE, next, 1, previous, 1, WORLD, &requests[0]);
    MPI_Isendrecv(&rank, 1, MPI_INT, previous, 2, &heard, 1, MPI_INT, next, 2, WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    CHECK_STATUS(statuses[0], previous, 1, MPI_BYTE, LONG);
    CHECK_EQUAL(filled(buffer, LONG, previous), LONG);
    CHECK_EQUAL(heard, next);
    free(buffer);
}

static void a_communicators_buffer_serves_it_alone(void) {
    unsigned char *data = allocate(LONG);
    void *address;
    int size, is_flushed;
    MPI_Comm own, other;
    MPI_Request flush;
    MPI_Comm_dup(WORLD, &own);
    MPI_Comm_dup(WORLD, &other);
    MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
    MPI_Comm_attach_buffer(own, MPI_BUFFER_AUTOMATIC, 0);
    CHECK_CLASS(MPI_Bsend(data, LONG, MPI_BYTE, next, 0, other), MPI_ERR_BUFFER);
    MPI_Bsend(data, LONG, MPI_BYTE, next, 0, own);
    MPI_Comm_iflush_buffer(own, &flush);
    MPI_Test(&flush, &is_flushed, MPI_STATUS_IGNORE);
    CHECK(!is_flushed);
    MPI_Barrier(WORLD);
    MPI_Recv(data, LONG, MPI_BYTE, previous, 0, own, MPI_STATUS_IGNORE);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    MPI_Comm_detach_buffer(own, &address, &size);
    CHECK(address == MPI_BUFFER_AUTOMATIC);
    MPI_Comm_free(&own);
    MPI_Comm_free(&other);
    free(data);
}

CASES(CASE(a_claimed_message_is_hidden_from_other_receives),
      CASE(partitions_arrive_before_the_rest_are_ready), CASE(empty_partitions_arrive_one_by_one),
      CASE(partitioned_transfers_match_in_the_order_of_their_making),
      CASE(a_generalized_request_calls_back_in_order), CASE(one_request_sends_and_receives),
      CASE(a_communicators_buffer_serves_it_alone))
