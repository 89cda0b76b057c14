/* Takes the steps on its command line, so that a test can act between them.

     meet          every rank trades a message with every other
     pulse         the same for ever, with a line after the first round
     burst FILE    rank 0 sends many short messages and stays out of MPI until rank 1 has them all
     await FILE    stays out of MPI until the file exists
     sockets       prints "RANK listens|talks ADDRESS PORT" for this end of each TCP socket
     neighbours    prints "RANK shares with COUNT"
     hoard         rank 1 takes every free descriptor, and rank 0 then sends to it
     hang-up       rank 1 shuts its connections down, and all ranks then wait for a message */
#include "check.h"

#include <netdb.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 256 };

static void meet(void) {
    for (int distance = 1; distance < ranks; distance++) {
        int from = (rank + ranks - distance) % ranks, heard = -1;
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + distance) % ranks, 0, &heard, 1, MPI_INT, from, 0,
                     WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(heard, from);
    }
}

static void await(const char *file) {
    while (access(file, F_OK)) sched_yield();
}

static void burst(const char *file) {
    for (int number = 0; number < 1000; number++) {
        int heard = number;
        if (rank == 0) MPI_Send(&number, 1, MPI_INT, 1, 0, WORLD);
        if (rank == 1) MPI_Recv(&heard, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(heard, number);
    }
    if (rank == 1) CHECK(!fclose(fopen(file, "w")));
    await(file);
}

/* 1 for a listening TCP socket, 0 for another one, and -1 for anything else. */
static int describe(int descriptor, char *address, char *port) {
    struct sockaddr_storage own;
    socklen_t length = sizeof own, flag_length = sizeof(int);
    int listens = 0;
    if (getsockname(descriptor, (struct sockaddr *)&own, &length) || own.ss_family == AF_UNIX ||
        getnameinfo((struct sockaddr *)&own, length, address, 64, port, 8, NI_NUMERICHOST | NI_NUMERICSERV))
        return -1;
    getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_length);
    return listens;
}

static void sockets(void) {
    char address[64], port[8];
    for (int descriptor = 3; descriptor < MOST_DESCRIPTORS; descriptor++) {
        int listens = describe(descriptor, address, port);
        if (listens >= 0) printf("%d %s %s %s\n", rank, listens ? "listens" : "talks", address, port);
    }
}

static void neighbours(void) {
    MPI_Comm host;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    printf("%d shares with %d\n", rank, ASK(MPI_Comm_size, host) - 1);
    MPI_Comm_free(&host);
}

static void hang_up(void) {
    char address[64], port[8];
    for (int descriptor = 3; rank == 1 && descriptor < MOST_DESCRIPTORS; descriptor++) {
        if (describe(descriptor, address, port) == 0) shutdown(descriptor, SHUT_RDWR);
    }
    MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
}

static void hoard(void) {
    if (rank == 1) {
        CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_DESCRIPTORS, MOST_DESCRIPTORS}));
        while (dup(STDERR_FILENO) >= 0) continue;
        CHECK(!mkdir("hoarded", 0700));
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    await("hoarded");
    if (rank == 0) MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    for (int at = 1; at < argc; at++) {
        current_case = argv[at];
        if (!strcmp(current_case, "meet")) meet();
        else if (!strcmp(current_case, "burst")) burst(argv[++at]);
        else if (!strcmp(current_case, "await")) await(argv[++at]);
        else if (!strcmp(current_case, "sockets")) sockets();
        else if (!strcmp(current_case, "neighbours")) neighbours();
        else if (!strcmp(current_case, "hoard")) hoard();
        else if (!strcmp(current_case, "hang-up")) hang_up();
        else if (strcmp(current_case, "pulse")) FAIL("no such step");
        else for (meet(), printf("%d pulses\n", rank), fflush(stdout);; usleep(1000)) meet();
        fflush(stdout);
    }
    MPI_Finalize();
}
