/* Ports and names. With no argument the two halves of one job try them on each other. Otherwise:
 *   join                               two jobs meet through a socket
 *   server SERVICE CLIENTS [ADDRESS]   publishes a port, prints it, and serves that many jobs
 *   client SERVICE-OR-PORT [die|leave] dies while it is connected, or after it has disconnected */
#define _GNU_SOURCE
#include "check.h"
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static char port[MPI_MAX_PORT_NAME];

static MPI_Info hint(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* Every rank talks with every rank of the other side. */
static void talk(MPI_Comm other) {
    enum { EACH = 70000 };
    int own = ASK(MPI_Comm_rank, other), size = ASK(MPI_Comm_remote_size, other);
    unsigned char *out = allocate(size * EACH), *in = allocate(size * EACH);
    for (int to = 0; to < size; to++) fill(out + to * EACH, EACH, 100 * own + to);
    MPI_Alltoall(out, EACH, MPI_BYTE, in, EACH, MPI_BYTE, other);
    for (int from = 0; from < size; from++) {
        CHECK_EQUAL(filled(in + from * EACH, EACH, 100 * from + own), EACH);
    }
    free(out);
    free(in);
}

static void serve(const char *service, int clients, const char *address) {
    if (rank == 0) {
        MPI_Open_port(address ? hint("ip_address", address) : MPI_INFO_NULL, port);
        MPI_Publish_name(service, MPI_INFO_NULL, port);
        printf("%s\nserving\n", port);
    }
    for (int client = 0; client < clients; client++) {
        MPI_Comm other;
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other);
        talk(other);
        MPI_Comm_disconnect(&other);
    }
    if (rank == 0) MPI_Unpublish_name(service, MPI_INFO_NULL, port);
    if (rank == 0) MPI_Close_port(port);
}

static void call(const char *name, const char *fate) {
    MPI_Comm other;
    snprintf(port, sizeof port, "%s", name);
    if (rank == 0 && !strchr(name, ',')) MPI_Lookup_name(name, MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &other);
    if (!strcmp(fate, "die")) raise(SIGKILL);
    talk(other);
    MPI_Comm_disconnect(&other);
    if (!strcmp(fate, "leave")) raise(SIGKILL);
}

static void refused(int code, const char *phrase) {
    char text[MPI_MAX_ERROR_STRING];
    CHECK_CLASS(code, MPI_ERR_PORT);
    (void)ASK(MPI_Error_string, code, text);
    if (!strstr(text, phrase)) FAIL("\"%s\" lacks \"%s\"", text, phrase);
}

static void halves(void) {
    MPI_Comm half, other;
    int is_server = rank % 2 == 0;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_split(WORLD, is_server, 0, &half);
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    CHECK(strstr(port, ",127.0.0.1/"));

    /* Neither a caller that has given up nor one with the wrong secret is accepted later. */
    MPI_Info brief = hint("timeout", "0.05");
    char forged[MPI_MAX_PORT_NAME];
    char *digit = strchr(strcpy(forged, port), ',') + 2;
    *digit = *digit == '1' ? '2' : '1';
    if (!is_server) refused(MPI_Comm_connect(port, brief, 0, half, &other), "nobody called");
    MPI_Barrier(WORLD);
    if (is_server) refused(MPI_Comm_accept(port, brief, 0, half, &other), "nobody called");
    MPI_Barrier(WORLD);
    if (!is_server) refused(MPI_Comm_connect(forged, MPI_INFO_NULL, 0, half, &other), "closed");

    /* Rank 0 has to move this message while it is in MPI_Comm_accept. */
    enum { LONG = 1000000 };
    void *bytes = allocate(LONG);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Irecv(bytes, LONG, MPI_BYTE, 1, 0, WORLD, &request);
    if (rank == 1) MPI_Ssend(bytes, LONG, MPI_BYTE, 0, 0, WORLD);
    CHECK_EQUAL((is_server ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, half, &other),
                MPI_SUCCESS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    talk(other);
    MPI_Comm_disconnect(&other);

    if (rank == 0) MPI_Close_port(port);
    MPI_Barrier(WORLD);
    refused(MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &other), "closed");
    refused(MPI_Comm_connect("myhost:27", MPI_INFO_NULL, 0, WORLD, &other), "not the name");
    refused(MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other), "no open port");
    refused(MPI_Close_port(port), "no open port");
    CHECK_EQUAL(other, MPI_COMM_NULL);
    CHECK_CLASS(MPI_Comm_connect(port, hint("timeout", "soon"), 0, WORLD, &other), MPI_ERR_INFO_VALUE);
    CHECK_CLASS(MPI_Lookup_name("nobody's", MPI_INFO_NULL, forged), MPI_ERR_NAME);
    CHECK_CLASS(MPI_Unpublish_name("nobody's", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    CHECK_CLASS(MPI_Comm_join(-1, &other), MPI_ERR_ARG);
    free(bytes);
}

/* Two jobs of one, which this process makes by forking before MPI_Init. */
static void joined(void) {
    int ends[2];
    char byte = 'x';
    CHECK_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t child = fork();
    MPI_Comm other;
    MPI_Init(NULL, NULL);
    MPI_Comm_join(ends[child == 0], &other);
    CHECK_EQUAL(write(ends[child == 0], "y", 1), 1);
    CHECK_EQUAL(read(ends[child == 0], &byte, 1), 1);
    CHECK_EQUAL(byte, 'y');
    talk(other);
    MPI_Finalize();
    if (child) puts("passed");
    exit(0);
}

int main(int argc, char **argv) {
    if (argc == 2) joined();
    MPI_Init(&argc, &argv);
    rank = ASK(MPI_Comm_rank, WORLD);
    ranks = ASK(MPI_Comm_size, WORLD);
    if (argc == 1) halves();
    else if (!strcmp(argv[1], "server")) serve(argv[2], atoi(argv[3]), argv[4]);
    else call(argv[2], argc > 3 ? argv[3] : "");
    MPI_Finalize();
    if (rank == 0) puts("passed");
    return 0;
}
