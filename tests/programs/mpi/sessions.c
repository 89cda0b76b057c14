/* Sessions: alone, one after another, and around MPI_Init. */
#include "check.h"

static int errors_seen;

static void count_error(MPI_Session *session, int *code, ...) {
    CHECK(*session != MPI_SESSION_NULL);
    CHECK_CLASS(*code, MPI_ERR_ARG);
    errors_seen++;
}

static void use_a_session(void) {
    MPI_Errhandler handler;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Info info;
    char text[MPI_MAX_PSET_NAME_LEN];
    int length = sizeof text, total, errors = errors_seen;
    MPI_Session_create_errhandler(count_error, &handler);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(info, handler, &session);
    MPI_Info_free(&info);
    MPI_Errhandler_free(&handler);
    MPI_Session_get_info(session, &info);
    CHECK(ASK(MPI_Info_get, info, "thread_level", sizeof text - 1, text));
    CHECK(!strcmp(text, "MPI_THREAD_MULTIPLE"));
    MPI_Info_free(&info);

    CHECK(MPI_Group_from_session_pset(session, "mpi://NOWHERE", &group) != MPI_SUCCESS);
    CHECK_EQUAL(errors_seen, errors + 1);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, text);
    MPI_Group_from_session_pset(session, text, &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    rank = ASK(MPI_Comm_rank, comm);
    ranks = ASK(MPI_Comm_size, comm);
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQUAL(total, ranks * (ranks - 1) / 2);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    CHECK(session == MPI_SESSION_NULL);
}

/* Only rank 0 has a session, and its end frees the buffer of a long send that has yet to be received. */
static void use_a_session_on_one_rank(void) {
    enum { LONG = 4 << 20 };
    unsigned char *data = allocate(LONG);
    MPI_Init(NULL, NULL);
    rank = ASK(MPI_Comm_rank, WORLD);
    if (rank == 0) {
        MPI_Session session;
        MPI_Request request;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        fill(data, LONG, 1);
        MPI_Isend(data, LONG, MPI_BYTE, 1, 0, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Session_finalize(&session);
        memset(data, 0, LONG);
    }
    MPI_Barrier(WORLD);
    if (rank == 1) {
        MPI_Recv(data, LONG, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(filled(data, LONG, 1), LONG);
        puts("passed");
    }
    MPI_Finalize();
    free(data);
}

/* With "init", it uses MPI_COMM_WORLD too. */
int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "lone")) return use_a_session_on_one_rank(), 0;
    int is_initialized;
    use_a_session();
    MPI_Initialized(&is_initialized);
    CHECK(!is_initialized);
    if (argc > 1) {
        MPI_Init(&argc, &argv);
        use_a_session();
        CHECK_EQUAL(ASK(MPI_Comm_size, WORLD), ranks);
        MPI_Finalize();
    }
    use_a_session();
    if (rank == 0) puts("passed");
    return 0;
}
