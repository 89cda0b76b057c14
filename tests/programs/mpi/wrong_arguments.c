/* A student's mistakes, on two ranks: each gives its class, and a sentence that names the cause. */
#include "check.h"

static int data[8], more[8];
static MPI_Request request;
static MPI_Status status;

#define WRONG(call, class, words) (TRYING("%s", #call), wrong(__LINE__, call, class, words))

static void wrong(int line, int code, int class, const char *words) {
    char sentence[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, sentence, data);
    int found = ASK(MPI_Error_class, code);
    if (found != class) fail(__FILE__, line, "class %d, not %d: %s", found, class, sentence);
    if (!strstr(sentence, words)) fail(__FILE__, line, "\"%s\" is not in: %s", words, sentence);
}

static void return_errors(void) {
    CHECK_EQUAL(ranks, 2);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static void messages(void) {
    return_errors();
    WRONG(MPI_Send(data, 1, MPI_INT, 2, 0, WORLD), MPI_ERR_RANK, "0 to 1");
    WRONG(MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK, "MPI_ANY_SOURCE");
    WRONG(MPI_Recv(data, 1, MPI_INT, 77, 0, WORLD, &status), MPI_ERR_RANK, "77");
    WRONG(MPI_Probe(77, 0, WORLD, &status), MPI_ERR_RANK, "77");
    WRONG(MPI_Isend(data, 1, MPI_INT, 0, -77, WORLD, &request), MPI_ERR_TAG, "-77");
    WRONG(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "MPI_ANY_TAG");
    WRONG(MPI_Irecv(data, 1, MPI_INT, 0, -77, WORLD, &request), MPI_ERR_TAG, "-77");
    WRONG(MPI_Send(data, -77, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "-77");
    WRONG(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "null pointer");
    WRONG(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
    WRONG(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "MPI_COMM_NULL");
    WRONG(MPI_Send(data, 1, WORLD, 0, 0, WORLD), MPI_ERR_TYPE, "datatype");
    WRONG(MPI_Isend(data, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG, "null pointer");
    WRONG(MPI_Bsend(data, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "MPI_Buffer_attach");

    static char room[MPI_BSEND_OVERHEAD + 8], large[4000];
    void *detached;
    MPI_Buffer_attach(room, sizeof room);
    WRONG(MPI_Bsend(large, sizeof large, MPI_CHAR, 0, 0, WORLD), MPI_ERR_BUFFER, "larger");
    MPI_Buffer_detach(&detached, data);

    WRONG(MPI_Sendrecv(data, 7, MPI_INT, next, 0, more, 3, MPI_INT, previous, 0, WORLD, &status),
          MPI_ERR_TRUNCATE, "28");
    /* Nothing that was refused may have been sent. */
    int found;
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &status);
    CHECK(!found);
}

static void requests(void) {
    return_errors();
    request = MPI_REQUEST_NULL;
    WRONG(MPI_Start(&request), MPI_ERR_REQUEST, "MPI_REQUEST_NULL");
    WRONG(MPI_Request_free(&request), MPI_ERR_REQUEST, "MPI_REQUEST_NULL");
    request = 0;
    WRONG(MPI_Wait(&request, &status), MPI_ERR_REQUEST, "request");
    MPI_Recv_init(data, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Start(&request);
    WRONG(MPI_Start(&request), MPI_ERR_REQUEST, "active");
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Request stale = request;
    MPI_Request_free(&request);
    WRONG(MPI_Wait(&stale, &status), MPI_ERR_REQUEST, "request");
}

static void collectives(void) {
    return_errors();
    WRONG(MPI_Bcast(data, 1, MPI_INT, 77, WORLD), MPI_ERR_ROOT, "77");
    WRONG(MPI_Reduce(data, more, 1, MPI_INT, MPI_SUM, -77, WORLD), MPI_ERR_ROOT, "-77");
    WRONG(MPI_Allreduce(data, more, -77, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT, "-77");
    WRONG(MPI_Allreduce(data, data, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    WRONG(MPI_Allreduce(data, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER,
          "MPI_IN_PLACE");
    WRONG(MPI_Allreduce(data, more, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP, "MPI_OP_NULL");
    WRONG(MPI_Allreduce(data, more, 1, MPI_DOUBLE, MPI_BAND, WORLD), MPI_ERR_OP, "integers");
    WRONG(MPI_Allreduce(data, more, 1, MPI_INT, MPI_MAXLOC, WORLD), MPI_ERR_OP, "MPI_2INT");
    WRONG(MPI_Allreduce(data, more, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP, "MPI_REPLACE");
    WRONG(MPI_Allgatherv(data, 1, MPI_INT, more, (int[]){1, -77}, (int[]){0, 1}, MPI_INT, WORLD),
          MPI_ERR_COUNT, "-77");
    int code = MPI_Bcast(data, rank == 0 ? 7 : 3, MPI_INT, 0, WORLD);
    if (rank == 1) WRONG(code, MPI_ERR_TRUNCATE, "28");
    WRONG(MPI_Alltoallw(NULL, (int[]){1, 1}, (int[]){0, 4}, (MPI_Datatype[]){MPI_INT, MPI_INT},
                        more, (int[]){1, 1}, (int[]){0, 4}, (MPI_Datatype[]){MPI_INT, MPI_INT},
                        WORLD),
          MPI_ERR_BUFFER, "null pointer");
}

static void a_broadcast_or_reduction_that_receives_too_little(void) {
    return_errors();
    int code = MPI_Bcast(data, rank == 0 ? 3 : 7, MPI_INT, 0, WORLD);
    if (rank == 1) WRONG(code, MPI_ERR_COUNT, "sent 12 bytes where this rank expects 28");
    code = MPI_Reduce(data, more, rank == 0 ? 7 : 3, MPI_INT, MPI_SUM, 0, WORLD);
    if (rank == 0) WRONG(code, MPI_ERR_COUNT, "sent 12 bytes where this rank expects 28");
    code = MPI_Allreduce(data, more, rank == 0 ? 7 : 3, MPI_INT, MPI_SUM, WORLD);
    WRONG(code, rank == 0 ? MPI_ERR_COUNT : MPI_ERR_TRUNCATE, "counts and datatypes that agree");
}

static void datatypes(void) {
    return_errors();
    MPI_Datatype type = MPI_INT;
    int position = 0;
    WRONG(MPI_Type_free(&type), MPI_ERR_TYPE, "predefined");
    WRONG(MPI_Type_contiguous(-77, MPI_INT, &type), MPI_ERR_COUNT, "-77");
    WRONG(MPI_Type_create_subarray(1, (int[]){77}, (int[]){70}, (int[]){10}, MPI_ORDER_C, MPI_INT,
                                   &type),
          MPI_ERR_ARG, "77");
    MPI_Type_contiguous(2, MPI_INT, &type);
    WRONG(MPI_Send(data, 1, type, 0, 0, WORLD), MPI_ERR_TYPE, "MPI_Type_commit");
    MPI_Datatype stale = committed(type);
    MPI_Type_free(&type);
    WRONG(MPI_Send(data, 1, stale, 0, 0, WORLD), MPI_ERR_TYPE, "freed");
    WRONG(MPI_Pack(data, 7, MPI_INT, more, 10, &position, WORLD), MPI_ERR_TRUNCATE, "28");
    WRONG(MPI_Unpack(more, 10, &position, data, 7, MPI_INT, WORLD), MPI_ERR_TRUNCATE, "28");
}

static void communicators_and_groups(void) {
    return_errors();
    MPI_Comm comm = WORLD;
    MPI_Group group, other;
    WRONG(MPI_Comm_free(&comm), MPI_ERR_COMM, "MPI_COMM_WORLD");
    WRONG(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG, "null pointer");
    WRONG(MPI_Comm_split(WORLD, -77, 0, &comm), MPI_ERR_ARG, "-77");
    WRONG(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, data), MPI_ERR_KEYVAL, "predefined");
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm stale = comm;
    MPI_Comm_free(&comm);
    WRONG(MPI_Barrier(stale), MPI_ERR_COMM, "freed");

    MPI_Comm_group(WORLD, &group);
    WRONG(MPI_Group_size(MPI_GROUP_NULL, data), MPI_ERR_GROUP, "MPI_GROUP_NULL");
    WRONG(MPI_Group_incl(group, 1, (int[]){77}, &other), MPI_ERR_RANK, "77");
    WRONG(MPI_Group_incl(group, 2, (int[]){1, 1}, &other), MPI_ERR_RANK, "twice");
    WRONG(MPI_Group_range_incl(group, 1, (int[][3]){{0, 1, 0}}, &other), MPI_ERR_ARG, "stride");
    WRONG(MPI_Comm_create(MPI_COMM_SELF, group, &comm), MPI_ERR_GROUP, "group");
}

static void topologies(void) {
    return_errors();
    MPI_Comm grid;
    WRONG(MPI_Cart_shift(WORLD, 0, 1, data, more), MPI_ERR_TOPOLOGY, "MPI_Cart_create");
    WRONG(MPI_Dims_create(77, 2, (int[]){2, 0}), MPI_ERR_DIMS, "77");
    WRONG(MPI_Cart_create(WORLD, 1, (int[]){77}, (int[]){0}, 0, &grid), MPI_ERR_ARG, "77");
    MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &grid);
    WRONG(MPI_Cart_rank(grid, (int[]){77}, data), MPI_ERR_ARG, "77");
    WRONG(MPI_Cart_coords(grid, 77, 1, data), MPI_ERR_RANK, "77");
}

static void a_call_that_is_not_built(void) {
    return_errors();
    int MPIX_Waitall_enqueue(int count, MPI_Request *requests, MPI_Status *statuses);
    WRONG(MPIX_Waitall_enqueue(0, NULL, NULL), MPI_ERR_UNSUPPORTED_OPERATION, "MPIX_Waitall_enqueue");
}

CASES(CASE(messages), CASE(requests), CASE(collectives), CASE(datatypes),
      CASE(a_broadcast_or_reduction_that_receives_too_little),
      CASE(communicators_and_groups), CASE(topologies), CASE(a_call_that_is_not_built))
