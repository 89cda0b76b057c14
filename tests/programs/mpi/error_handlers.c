/* Error handlers, the program's own error codes, and truncated receives. */
#include "shapes.h"

static int calls, last_code;
static MPI_Comm last_comm;

static void note_error(MPI_Comm *comm, int *code, ...) {
    calls++;
    last_comm = *comm;
    last_code = *code;
}

static MPI_Comm with_handler(MPI_Errhandler handler) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    return comm;
}

static void errors_are_fatal_until_the_program_says_otherwise(void) {
    MPI_Errhandler handler;
    MPI_Comm comm = with_handler(MPI_ERRORS_RETURN);
    MPI_Comm_get_errhandler(WORLD, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_get_errhandler(comm, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
    MPI_Comm_free(&comm);
}

static void a_handler_is_inherited_and_outlives_its_handle(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm parent = with_handler(handler), child;
    MPI_Errhandler_free(&handler);
    CHECK(handler == MPI_ERRHANDLER_NULL);
    MPI_Comm_split(parent, 0, 0, &child);
    MPI_Comm_free(&parent);

    CHECK_CLASS(MPI_Send(&rank, 1, MPI_INT, ranks, 0, child), MPI_ERR_RANK);
    CHECK(calls == 1 && last_comm == child);
    CHECK_CLASS(last_code, MPI_ERR_RANK);
    CHECK_EQUAL(MPI_Comm_call_errhandler(child, MPI_ERR_OTHER), MPI_SUCCESS);
    CHECK(calls == 2 && last_code == MPI_ERR_OTHER);
    MPI_Comm_free(&child);
}

static void a_program_adds_its_own_classes_codes_and_strings(void) {
    int class, code, length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "the mesh is inside out");
    CHECK(class > MPI_ERR_LASTCODE && code != class);
    CHECK_CLASS(code, class);
    MPI_Error_string(code, text, &length);
    CHECK(!strcmp(text, "the mesh is inside out") && length == (int)strlen(text));
}

static void every_standard_class_has_a_string(void) {
    for (int class = MPI_SUCCESS; class <= MPI_ERR_REQUEST; class++) {
        char text[MPI_MAX_ERROR_STRING];
        CHECK(ASK(MPI_Error_string, class, text) > 0);
        CHECK_CLASS(class, class);
    }
}

static void a_truncated_receive_writes_nothing_past_its_buffer_and_spoils_no_other(void) {
    MPI_Comm comm = with_handler(MPI_ERRORS_RETURN);
    for (int length = 4; length < 2000000; length *= 8) {
        for (int turn = 0; turn < 8; turn++) {
            int room = turn & 1 ? length - 2 : 0, receive_first = turn & 2, value = rank;
            const Shape *layout = shape(turn & 4 ? SPACED : PLAIN);
            TRYING("%d ints into %d %s, turn %d", length, room, layout->name, turn);
            Array out = filled_array(shape(PLAIN), length, 1), in = new_array(layout, length);
            MPI_Request send, receive;
            MPI_Status status;
            if (receive_first) MPI_Irecv(in.data, room, in.type, previous, 3, comm, &receive);
            MPI_Barrier(comm);
            MPI_Isend(out.data, length, MPI_INT, next, 3, comm, &send);
            if (!receive_first) MPI_Probe(previous, 3, comm, MPI_STATUS_IGNORE);
            int code = receive_first ? MPI_Wait(&receive, &status)
                                     : MPI_Recv(in.data, room, in.type, previous, 3, comm, &status);
            CHECK_CLASS(code, MPI_ERR_TRUNCATE);
            CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == 3);
            CHECK_EQUAL(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);

            /* MPI does not say what the buffer itself holds. */
            for (int index = 0; index < room; index++) *cell(in, index) = GAP;
            CHECK_AND_FREE(in, new_array(layout, length));
            free_array(out);
            MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 3, previous, 3, comm, &status);
            CHECK_EQUAL(value, previous);
        }
    }
    MPI_Comm_free(&comm);
}

static void waiting_for_several_puts_each_error_in_its_status(void) {
    MPI_Comm comm = with_handler(MPI_ERRORS_RETURN);
    int out[2] = {1, 2}, in[2];
    MPI_Request requests[2];
    MPI_Status statuses[2] = {{.MPI_ERROR = -1}, {.MPI_ERROR = -1}};
    for (int tag = 0; tag < 2; tag++) {
        MPI_Irecv(&in[tag], 1, MPI_INT, previous, tag, comm, &requests[tag]);
    }
    for (int tag = 0; tag < 2; tag++) MPI_Send(out, 1 + tag, MPI_INT, next, tag, comm);
    CHECK_CLASS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_CLASS(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_CLASS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    MPI_Comm_free(&comm);
}

CASES(CASE(errors_are_fatal_until_the_program_says_otherwise),
      CASE(a_handler_is_inherited_and_outlives_its_handle),
      CASE(a_program_adds_its_own_classes_codes_and_strings),
      CASE(every_standard_class_has_a_string),
      CASE(a_truncated_receive_writes_nothing_past_its_buffer_and_spoils_no_other),
      CASE(waiting_for_several_puts_each_error_in_its_status))
