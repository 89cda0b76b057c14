/* Programs that look stuck for longer than it takes to report a deadlock, and are not. */
#include "scenes.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/time.h>

enum { LONG_US = 1500000 };

/* Rank 0 is busy in some way, and the others wait for it in a chain. */
static void release_after(void (*delay)(void)) {
    if (rank == 0) delay();
    if (rank > 0) RECEIVE(rank - 1, 1);
    if (rank + 1 < ranks) SEND(rank + 1, 1);
}

static void doze(void) {
    usleep(LONG_US);
}

static void compute(void) {
    for (double start = MPI_Wtime(); MPI_Wtime() - start < LONG_US * 1e-6;) word++;
}

static void poll_for_a_while(void) {
    for (double start = MPI_Wtime(); MPI_Wtime() - start < LONG_US * 1e-6;) {
        MPI_Iprobe(1, 9, WORLD, &word, MPI_STATUS_IGNORE);
    }
}

static void read_a_line(void) {
    puts("reading");
    if (getchar() == EOF) abort();
}

static void sleeps(void) {
    release_after(doze);
}

static void computes(void) {
    release_after(compute);
}

static void polls(void) {
    release_after(poll_for_a_while);
}

static void reads_input(void) {
    release_after(read_a_line);
}

/* Rank 1 is stopped within a long wait, whose message then comes. Rank 0 goes on to wait for it. */
static void is_stopped(void) {
    int process = getpid();
    MPI_Bcast(&process, 1, MPI_INT, 1, WORLD);
    if (rank == 0) {
        usleep(LONG_US / 3);
        kill(process, SIGSTOP);
        SEND(1, 1);
        RECEIVE(1, 2);
    } else if (rank == 1) {
        RECEIVE(0, 1);
        SEND(0, 2);
    } else {
        usleep(LONG_US / 3 + LONG_US);
        kill(process, SIGCONT);
    }
}

static sem_t go;

static void *send_later(void *awaits_signal) {
    static int own;
    if (awaits_signal) {
        while (sem_wait(&go) != 0) continue;
    } else {
        doze();
    }
    MPI_Send(&own, 1, MPI_INT, 1, 1, WORLD);
    return NULL;
}

static void wait_beside(void *awaits_signal) {
    pthread_t thread;
    if (rank == 0) {
        pthread_create(&thread, NULL, send_later, awaits_signal);
        RECEIVE(1, 2);
        pthread_join(thread, NULL);
    } else if (rank == 1) {
        RECEIVE(0, 1);
        SEND(0, 2);
    }
}

static void threads_one_sends(void) {
    wait_beside(NULL);
}

static void let_go(int signal) {
    (void)signal;
    sem_post(&go);
}

static void threads_one_awaits_a_timer(void) {
    sem_init(&go, 0, 0);
    signal(SIGALRM, let_go);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {1, LONG_US % 1000000}}, NULL);
    wait_beside(&go);
}

/* Each of these waits has one way out, which is rank 2. */
static void has_a_choice(void) {
    MPI_Request requests[2];
    int words[2], index;
    if (rank == 0) {
        MPI_Irecv(&words[0], 1, MPI_INT, 1, 1, WORLD, &requests[0]);
        MPI_Irecv(&words[1], 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &requests[1]);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        SEND(1, 3);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        RECEIVE(0, 3);
        SEND(0, 1);
    } else {
        doze();
        SEND(0, 2);
    }
}

/* Rank 2 waits for rank 3's program, and rank 3 for what rank 2's library passes on from rank 0. */
static void relays_in_the_background(void) {
    MPI_Request request;
    int value = 0;
    if (rank == 0) doze();
    MPI_Ibcast(&value, 1, MPI_INT, 0, WORLD, &request);
    if (rank == 2) RECEIVE(3, 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 3) SEND(2, 1);
}

/* The same with an exchange that rank 0 relays, as it does among many ranks. */
static void duplicates_in_the_background(void) {
    MPI_Request request;
    MPI_Comm copy;
    if (rank == 1) doze();
    MPI_Comm_idup(WORLD, &copy, &request);
    for (int sender = 2; rank == 0 && sender < ranks; sender++) RECEIVE(sender, 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank > 1) SEND(0, 1);
}

static int describe_nothing(void *state, MPI_Status *status) {
    (void)state;
    return MPI_Status_set_cancelled(status, 0);
}

static int send_on_freeing(void *state) {
    return state ? MPI_ERR_OTHER : SEND(1, 1);
}

static int ignore_cancel(void *state, int is_complete) {
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

/* The last request's message answers one that is sent as the second is collected. */
static void frees_a_request_by_sending(void) {
    MPI_Request requests[3];
    MPI_Status statuses[3];
    int words[2];
    if (rank == 0) {
        MPI_Irecv(&words[0], 1, MPI_INT, 2, 1, WORLD, &requests[0]);
        MPI_Grequest_start(describe_nothing, send_on_freeing, ignore_cancel, NULL, &requests[1]);
        MPI_Grequest_complete(requests[1]);
        MPI_Irecv(&words[1], 1, MPI_INT, 1, 1, WORLD, &requests[2]);
        MPI_Waitall(3, requests, statuses);
    } else {
        if (rank == 1) RECEIVE(0, 1);
        if (rank == 2) doze();
        SEND(0, 1);
    }
}

/* With no PORT in its environment it is the server. */
static void accepts(void) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other;
    if (getenv("PORT")) {
        doze();
        MPI_Comm_connect(getenv("PORT"), MPI_INFO_NULL, 0, WORLD, &other);
        doze();
        MPI_Send(&word, 1, MPI_INT, 0, 1, other);
    } else {
        if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
        if (rank == 0) puts(port);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other);
        if (rank == 0) MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 1, other, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
    MPI_Comm_disconnect(&other);
}

/* The test holds the link up before each line of input. A message is then on its way, and next only an answer to one. */
static void crosses_a_slow_link(void) {
    MPI_Request request;
    int value;
    MPI_Sendrecv_replace(&word, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) {
        read_a_line();
        SEND(1, 1);
        RECEIVE(1, 2);
        MPI_Probe(1, 3, WORLD, MPI_STATUS_IGNORE);
        puts("probed");
        read_a_line();
        RECEIVE(1, 3);
        RECEIVE(1, 4);
    } else {
        RECEIVE(0, 1);
        SEND(0, 2);
        MPI_Issend(&value, 1, MPI_INT, 0, 3, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        SEND(0, 4);
    }
}

SCENES(SCENE(sleeps), SCENE(computes), SCENE(polls), SCENE(reads_input), SCENE(is_stopped),
       SCENE(threads_one_sends), SCENE(threads_one_awaits_a_timer), SCENE(has_a_choice),
       SCENE(relays_in_the_background), SCENE(duplicates_in_the_background),
       SCENE(frees_a_request_by_sending), SCENE(accepts), SCENE(crosses_a_slow_link))
