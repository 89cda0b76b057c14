/* Each kind of value and callback that differs between the ABIs. It is built for the standard one, and
 * runs on 2 ranks in a folder where it may write. */
#include "check.h"

static void versions_and_integers(void) {
    int major, minor;
    MPI_Get_version(&major, &minor);
    CHECK(major == 5 && minor == 0);
    PMPI_Abi_get_version(&major, &minor);
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
    MPI_Query_thread(&major);
    CHECK_EQUAL(major, MPI_THREAD_SINGLE);
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    CHECK_EQUAL(MPI_Comm_toint(WORLD), (intptr_t)WORLD);
    CHECK_EQUAL(ASK(MPI_Comm_compare, MPI_Comm_fromint(MPI_Comm_toint(copy)), WORLD), MPI_CONGRUENT);
    MPI_Comm_free(&copy);
    CHECK(copy == MPI_COMM_NULL);
    MPI_Info info;
    MPI_Abi_get_fortran_info(&info);
    CHECK(ASK(MPI_Info_get_valuelen, info, "mpi_integer8_supported", &major) && major == 4);
}

static void statuses_in_short_and_long_arrays(void) {
    enum { MOST = 600 };
    static MPI_Request requests[MOST];
    static MPI_Status statuses[MOST];
    for (int count = 4; count <= MOST; count += MOST - 4) {
        for (int at = 0; at < count - 2; at += 2) {
            MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[at]);
            MPI_Isend(NULL, 0, MPI_INT, next, at, WORLD, &requests[at + 1]);
        }
        MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[count - 2]);
        requests[count - 1] = MPI_REQUEST_NULL;
        MPI_Waitall(count, requests, statuses);
        for (int at = 0; at < count; at++) CHECK(requests[at] == MPI_REQUEST_NULL);
        CHECK_STATUS(statuses[count - 4], previous, count - 4, MPI_INT, 0);
        CHECK_STATUS(statuses[count - 2], MPI_PROC_NULL, MPI_ANY_TAG, MPI_INT, 0);
        CHECK_STATUS(statuses[count - 1], MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_INT, 0);
    }
    MPI_Message message;
    statuses[0].MPI_ERROR = MPI_ERR_ROOT;
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, statuses);
    CHECK(message == MPI_MESSAGE_NO_PROC && statuses[0].MPI_ERROR == MPI_ERR_ROOT);
    MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(message == MPI_MESSAGE_NULL);
}

static int query(void *state, MPI_Status *status) {
    MPI_Status_set_elements(status, MPI_INT, 3);
    MPI_Status_set_cancelled(status, 0);
    status->MPI_SOURCE = MPI_PROC_NULL;
    status->MPI_TAG = *(int *)state;
    return MPI_SUCCESS;
}

static int release(void *state) { return *(int *)state = MPI_SUCCESS; }

static int cancel(void *state, int is_complete) {
    *(int *)state = is_complete ? 1 : MPI_ANY_TAG;
    return MPI_SUCCESS;
}

static void generalized_requests(void) {
    MPI_Request request;
    MPI_Status status;
    int state = 1;
    MPI_Grequest_start(query, release, cancel, &state, &request);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, MPI_INT, 3);
    CHECK_EQUAL(state, MPI_SUCCESS);
}

static void *handled;
static int handled_code;

static void on_comm_error(MPI_Comm *comm, int *code, ...) { handled = *comm, handled_code = *code; }
static void on_file_error(MPI_File *file, int *code, ...) { handled = *file, handled_code = *code; }
static void on_win_error(MPI_Win *win, int *code, ...) { handled = *win, handled_code = *code; }

static void on_session_error(MPI_Session *session, int *code, ...) {
    handled = *session, handled_code = *code;
}

static void errors(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_comm_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_call_errhandler(WORLD, MPI_ERR_ROOT);
    CHECK(handled == WORLD && handled_code == MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Bcast(NULL, 0, MPI_INT, ranks, WORLD), MPI_ERR_ROOT);
    /* These are wildcards in MPICH's ABI. */
    CHECK_CLASS(MPI_Iprobe(-2, 0, WORLD, &handled_code, MPI_STATUS_IGNORE), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Iprobe(0, -1, WORLD, &handled_code, MPI_STATUS_IGNORE), MPI_ERR_TAG);

    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(NULL, 0, MPI_INT, previous, 0, WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    CHECK_CLASS(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK_CLASS(status.MPI_ERROR, MPI_ERR_TRUNCATE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);

    MPI_Session session;
    MPI_Session_create_errhandler(on_session_error, &handler);
    MPI_Session_init(MPI_INFO_NULL, handler, &session);
    MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
    CHECK(handled == session && handled_code == MPI_ERR_OTHER);
    MPI_Session_finalize(&session);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(*count == 1 && *type == MPI_INT);
    *(int *)inout += *(int *)in;
}

static void add_large(void *in, void *inout, MPI_Count *count, MPI_Datatype *type) {
    CHECK(*count == 1 && *type == MPI_INT);
    *(int *)inout += 2 * *(int *)in;
}

static void reductions_and_arrays_of_datatypes(void) {
    MPI_Op plain, large;
    MPI_Op_create(add, 1, &plain);
    MPI_Op_create_c(add_large, 1, &large);
    int sum = 3, values[2] = {10 * rank, 10 * rank + 1}, ones[2] = {1, 1}, places[2] = {0, 4};
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, plain, WORLD);
    MPI_Reduce_local(ones, &sum, 1, MPI_INT, large);
    CHECK_EQUAL(sum, 8);

    MPI_Datatype types[2] = {MPI_INT, MPI_INT};
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, values, ones, places, types, WORLD);
    CHECK_INTS(values, rank, 10 + rank);

    MPI_Comm ring;
    MPI_Request request;
    MPI_Aint start = 0;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &ring);
    CHECK_EQUAL(ASK(MPI_Topo_test, ring), MPI_DIST_GRAPH);
    CHECK_EQUAL(ASK(MPI_Dist_graph_neighbors_count, ring, &values[0], &values[1]), 0);
    MPI_Ineighbor_alltoallw(&rank, ones, &start, types, &sum, ones, &start, types, ring, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, previous);
}

static void constants_inside_results(void) {
    int sizes[2] = {4, 6}, grid[2] = {1, 1}, integers[12];
    int spreads[2] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC};
    int blocks[2] = {MPI_DISTRIBUTE_DFLT_DARG, 2};
    MPI_Datatype array, element;
    MPI_Type_create_darray(1, 0, 2, sizes, spreads, blocks, grid, MPI_ORDER_C, MPI_FLOAT, &array);
    CHECK_EQUAL(ASK(MPI_Type_get_envelope, array, &sizes[0], &grid[0], &grid[1]), MPI_COMBINER_DARRAY);
    MPI_Type_get_contents(array, 12, 0, 1, integers, NULL, &element);
    CHECK_INTS(integers, 1, 0, 2, 4, 6, spreads[0], spreads[1], blocks[0], 2, 1, 1, MPI_ORDER_C);
    CHECK(element == MPI_FLOAT);

    int *value;
    CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_IO, &value) && *value == MPI_ANY_SOURCE);
    CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_HOST, &value) && *value == MPI_PROC_NULL);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Buffer_detach(&value, integers);
    CHECK(value == MPI_BUFFER_AUTOMATIC);
}

static int forget(MPI_Datatype type, int key, void *value, void *state) {
    (void)key, (void)value;
    *(MPI_Datatype *)state = type;
    return MPI_SUCCESS;
}

static void attributes(void) {
    MPI_Datatype copy, forgotten = MPI_DATATYPE_NULL;
    int key;
    void *value;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, forget, &key, &forgotten);
    MPI_Type_set_attr(MPI_INT, key, &rank);
    MPI_Type_dup(MPI_INT, &copy);
    CHECK(ASK(MPI_Type_get_attr, copy, key, &value) && value == &rank);
    MPI_Type_delete_attr(MPI_INT, key);
    CHECK(forgotten == MPI_INT);
    MPI_Type_free_keyval(&key);
    MPI_Datatype freed = copy;
    MPI_Type_free(&copy);
    CHECK(key == MPI_KEYVAL_INVALID && forgotten == freed);
}

static void windows(void) {
    int *base, *value, old;
    MPI_Win win;
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, WORLD, &base, &win);
    CHECK(ASK(MPI_Win_get_attr, win, MPI_WIN_CREATE_FLAVOR, &value));
    CHECK_EQUAL(*value, MPI_WIN_FLAVOR_ALLOCATE);
    CHECK(ASK(MPI_Win_get_attr, win, MPI_WIN_MODEL, &value) && *value == MPI_WIN_UNIFIED);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    MPI_Fetch_and_op(NULL, &old, MPI_INT, next, 0, MPI_NO_OP, win);
    MPI_Win_unlock(next, win);
    CHECK_EQUAL(old, rank);

    MPI_Errhandler handler;
    MPI_Win_create_errhandler(on_win_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Win_call_errhandler(win, MPI_ERR_RMA_SYNC);
    CHECK(handled == win && handled_code == MPI_ERR_RMA_SYNC);
    MPI_Win_free(&win);
    CHECK(win == MPI_WIN_NULL);
}

static int narrow(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset at, void *state) {
    CHECK(type == MPI_INT && state == &rank);
    for (int index = 0; index < count; index++) ((char *)file)[index] = ((int *)memory)[at + index];
    return MPI_SUCCESS;
}

static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *state) {
    CHECK(type == MPI_INT && state == &rank);
    *extent = 1;
    return MPI_SUCCESS;
}

static void files(void) {
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, values[2] = {7, 9};
    char bytes[2];
    MPI_File file;
    MPI_Status status;
    MPI_Register_datarep("narrow", MPI_CONVERSION_FN_NULL, narrow, one_byte, &rank);
    MPI_File_open(MPI_COMM_SELF, rank ? "one" : "zero", mode, MPI_INFO_NULL, &file);
    CHECK_EQUAL(ASK(MPI_File_get_amode, file), mode);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "narrow", MPI_INFO_NULL);
    MPI_File_write(file, values, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_seek(file, -2, MPI_SEEK_END);
    MPI_File_read(file, bytes, 2, MPI_BYTE, &status);
    CHECK(ASK(MPI_Get_count, &status, MPI_BYTE) == 2 && bytes[0] == 7 && bytes[1] == 9);
    MPI_File_close(&file);

    MPI_Errhandler handler;
    MPI_File_create_errhandler(on_file_error, &handler);
    MPI_File_set_errhandler(file, handler);
    CHECK_CLASS(MPI_File_delete("absent", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    CHECK(handled == MPI_FILE_NULL);
}

CASES(CASE(versions_and_integers), CASE(statuses_in_short_and_long_arrays),
      CASE(generalized_requests), CASE(errors), CASE(reductions_and_arrays_of_datatypes),
      CASE(constants_inside_results), CASE(attributes), CASE(windows), CASE(files))
