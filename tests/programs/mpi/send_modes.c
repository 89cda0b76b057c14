/* Every send mode in every form, around a ring. On one rank they are all sends to self. */
#include "check.h"

typedef int Send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int Begin(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

enum { STANDARD, BUFFERED, SYNCHRONOUS, READY, MODES };
enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
enum { LARGEST = 1 << 22, GUARD = 64 };

static Send *const blocking[] = {MPI_Send, MPI_Bsend, MPI_Ssend, MPI_Rsend};
static Begin *const nonblocking[] = {MPI_Isend, MPI_Ibsend, MPI_Issend, MPI_Irsend};
static Begin *const persistent[] = {MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init, MPI_Rsend_init};

static MPI_Request begin_send(int mode, int form, const void *data, int size) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == BLOCKING) blocking[mode](data, size, MPI_BYTE, next, 7, WORLD);
    if (form == NONBLOCKING) nonblocking[mode](data, size, MPI_BYTE, next, 7, WORLD, &request);
    if (form == PERSISTENT) {
        persistent[mode](data, size, MPI_BYTE, next, 7, WORLD, &request);
        MPI_Start(&request);
    }
    return request;
}

static void attach(int size) {
    MPI_Buffer_attach(allocate(size), size);
}

static void detach(int expected_size) {
    void *buffer = NULL;
    CHECK_EQUAL(ASK(MPI_Buffer_detach, &buffer), expected_size);
    free(buffer);
}

/* Passes one message along the ring, between buffers whose alignment varies. */
static void pass(int mode, int form, int size, int receive_first) {
    TRYING("mode %d, form %d, %d bytes, receive first %d", mode, form, size, receive_first);
    static unsigned char out_memory[LARGEST + 2 * GUARD], in_memory[LARGEST + 3 * GUARD];
    static unsigned turn;
    turn++;
    unsigned char *out = out_memory + turn % 5, *in = in_memory + GUARD + turn % 7;
    fill(out, size, turn + rank);
    fill(in - GUARD, GUARD, 0);
    fill(in + size, GUARD, 0);

    MPI_Request send, receive;
    MPI_Status status;
    if (receive_first) {
        MPI_Irecv(in, size + GUARD, MPI_BYTE, previous, 7, WORLD, &receive);
        MPI_Barrier(WORLD);
        send = begin_send(mode, form, out, size);
    } else {
        send = begin_send(mode, form, out, size);
        MPI_Probe(previous, 7, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(in, size + GUARD, MPI_BYTE, previous, 7, WORLD, &receive);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    /* The buffer of a completed send is the program's again. */
    memset(out, 0, size);
    MPI_Wait(&receive, &status);
    if (form == PERSISTENT) MPI_Request_free(&send);

    CHECK(send == MPI_REQUEST_NULL && receive == MPI_REQUEST_NULL);
    CHECK_STATUS(status, previous, 7, MPI_BYTE, size);
    CHECK_EQUAL(filled(in, size, turn + previous), size);
    CHECK_EQUAL(filled(in - GUARD, GUARD, 0) + filled(in + size, GUARD, 0), 2 * GUARD);
}

static void every_mode_and_form_carries_sizes_around_each_power_of_two(void) {
    attach(3 * (LARGEST + 1 + MPI_BSEND_OVERHEAD));
    for (int power = 1; power <= LARGEST; power *= 2) {
        for (int mode = 0; mode < MODES; mode++) {
            for (int form = 0; form < FORMS; form++) {
                int may_lead = form == BLOCKING ? mode == BUFFERED : mode != READY;
                for (int step = -1; step <= 1; step++) {
                    /* Large sizes take turns, to keep the run short. */
                    if (power > 1 << 17 && step != (mode + form) % 3 - 1) continue;
                    pass(mode, form, power + step, 1);
                    if (may_lead) pass(mode, form, power + step, 0);
                }
            }
        }
    }
    detach(3 * (LARGEST + 1 + MPI_BSEND_OVERHEAD));
}

/* A header moves the point where a message stops fitting away from the powers of two. */
static void every_small_size_arrives(void) {
    for (int size = 0; size < 600; size++) pass(STANDARD, NONBLOCKING, size, size % 2);
    for (int power = 1024; power <= 65536; power *= 2) {
        for (int size = power - 80; size < power; size += 4) {
            pass(STANDARD, NONBLOCKING, size, size / 4 % 2);
        }
    }
}

static void a_synchronous_send_waits_for_its_receive(void) {
    for (int size = 0; size <= 1; size++) {
        char out = 'x', in;
        MPI_Request request = begin_send(SYNCHRONOUS, NONBLOCKING, &out, size);
        MPI_Probe(previous, 7, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        int done;
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Barrier(WORLD);
        MPI_Recv(&in, 1, MPI_BYTE, previous, 7, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void buffered_sends_need_no_receiver_and_no_more_room_than_promised(void) {
    enum { MESSAGES = 5, SIZE = 300000 };
    static unsigned char data[SIZE];
    attach(MESSAGES * (SIZE + MPI_BSEND_OVERHEAD));
    for (int message = 0; message < MESSAGES; message++) {
        fill(data, SIZE, message);
        MPI_Bsend(data, SIZE, MPI_BYTE, next, message, WORLD);
    }
    MPI_Barrier(WORLD);
    for (int message = MESSAGES - 1; message >= 0; message--) {
        MPI_Recv(data, SIZE, MPI_BYTE, previous, message, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(filled(data, SIZE, message), SIZE);
    }
    detach(MESSAGES * (SIZE + MPI_BSEND_OVERHEAD));
}

static void persistent_requests_send_what_the_buffer_holds_at_each_start(void) {
    int out, in;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Send_init(&out, 1, MPI_INT, next, 3, WORLD, &requests[1]);
    for (int turn = 0; turn < 100; turn++) {
        out = turn * ranks + rank;
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        CHECK_EQUAL(in, turn * ranks + previous);
        CHECK_STATUS(statuses[0], previous, 3, MPI_INT, 1);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void sendrecv_shifts_a_ring_without_deadlock(void) {
    static unsigned char out[LARGEST], in[LARGEST];
    for (int size = 1; size < LARGEST; size = size * 5 + 1) {
        TRYING("%d bytes", size);
        MPI_Status status;
        fill(out, size, rank);
        MPI_Sendrecv(out, size, MPI_BYTE, next, 1, in, size, MPI_BYTE, previous, 1, WORLD, &status);
        CHECK_STATUS(status, previous, 1, MPI_BYTE, size);
        CHECK_EQUAL(filled(in, size, previous), size);
        MPI_Sendrecv_replace(in, size, MPI_BYTE, previous, 2, next, 2, WORLD, &status);
        CHECK_STATUS(status, next, 2, MPI_BYTE, size);
        CHECK_EQUAL(filled(in, size, rank), size);
    }
}

static void sendrecv_with_one_buffer_replaces_it(void) {
    static unsigned char both[LARGEST];
    for (int size = 1; size < LARGEST; size = size * 5 + 1) {
        TRYING("%d bytes", size);
        fill(both, size, rank);
        MPI_Sendrecv(both, size, MPI_BYTE, next, 1, both, size, MPI_BYTE, previous, 1, WORLD,
                     MPI_STATUS_IGNORE);
        CHECK_EQUAL(filled(both, size, previous), size);
    }
}

static void the_null_process_completes_everything_at_once(void) {
    int value = 5, found;
    MPI_Request request;
    MPI_Status statuses[5];
    for (int mode = 0; mode < MODES; mode++) {
        blocking[mode](&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        nonblocking[mode](&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        persistent[mode](&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 4, WORLD, &statuses[0]);
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 4, WORLD, &request);
    MPI_Wait(&request, &statuses[1]);
    MPI_Probe(MPI_PROC_NULL, 4, WORLD, &statuses[2]);
    MPI_Iprobe(MPI_PROC_NULL, 4, WORLD, &found, &statuses[3]);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 4, MPI_PROC_NULL, 4, WORLD,
                         &statuses[4]);
    CHECK(found && value == 5);
    for (int call = 0; call < COUNT(statuses); call++) {
        TRYING("call %d", call);
        CHECK_STATUS(statuses[call], MPI_PROC_NULL, MPI_ANY_TAG, MPI_INT, 0);
    }
}

CASES(CASE(every_mode_and_form_carries_sizes_around_each_power_of_two),
      CASE(every_small_size_arrives),
      CASE(a_synchronous_send_waits_for_its_receive),
      CASE(buffered_sends_need_no_receiver_and_no_more_room_than_promised),
      CASE(persistent_requests_send_what_the_buffer_holds_at_each_start),
      CASE(sendrecv_shifts_a_ring_without_deadlock),
      CASE(sendrecv_with_one_buffer_replaces_it),
      CASE(the_null_process_completes_everything_at_once))
