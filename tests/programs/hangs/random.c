/* A random program whose fate is known: random SEED sound|faulty.
 *
 * All ranks draw the same list of steps, and each does its parts in that order, which cannot deadlock.
 * In a faulty one, one rank leaves out one part. Rank 0 first prints the ranks that then never finish. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum kind { SHORT, SYNCHRONOUS, LONG, WAIT_ALL, WAIT_ANY, BARRIER, ALLREDUCE, IBARRIER, IDUP, KINDS };
enum { STEPS = 40, PAUSES = 3, PAUSE_US = 450000, LONG_BYTES = 300000, MOST_RANKS = 64 };

struct step {
    enum kind kind;
    /* The receiver, and two senders. They differ. */
    int to, from, second;
    int is_wildcard, sleeper, truant;
    /* A collective's members are the ranks that are alike modulo this, and `to`. */
    int modulus;
    MPI_Comm comm;
};

static struct step steps[STEPS];
static int rank, ranks;
static unsigned long long state;

static int draw(int count) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int)((state >> 33) % (unsigned)count);
}

static int sends(const struct step *step, int who) {
    return who == step->from || (step->kind >= WAIT_ALL && who == step->second);
}

static int takes_part(const struct step *step, int who) {
    if (step->kind >= BARRIER) return who % step->modulus == step->to % step->modulus;
    return who == step->to || sends(step, who);
}

static void plan(int is_faulty) {
    for (struct step *step = steps; step < steps + STEPS; step++) {
        *step = (struct step){.sleeper = -1, .truant = -1};
        step->kind = (enum kind)draw(KINDS);
        step->to = draw(ranks);
        step->is_wildcard = draw(4) == 0;
        step->modulus = 1 + draw(2);
        int gap = 1 + draw(ranks - 2);
        step->from = (step->to + gap) % ranks;
        step->second = (step->from + 1 + draw(ranks - 1 - gap)) % ranks;
        /* A communicator for each, so that a collective that is left out cannot meet the next. */
        if (step->kind >= BARRIER) MPI_Comm_split(MPI_COMM_WORLD, takes_part(step, rank), 0, &step->comm);
    }
    for (int pause = 0; pause < PAUSES; pause++) {
        int position = draw(STEPS);
        steps[position].sleeper = draw(ranks);
    }
    struct step *fault = &steps[draw(STEPS)];
    int truant = fault->kind >= BARRIER || (fault->kind != SHORT && draw(2)) ? fault->to : fault->from;
    if (is_faulty) fault->truant = truant;
}

static void print_doomed(void) {
    int is_doomed[MOST_RANKS] = {0};
    for (const struct step *step = steps; step < steps + STEPS; step++) {
        int is_absent[MOST_RANKS], any_absent = 0, sender_absent = 0;
        for (int who = 0; who < ranks; who++) {
            is_absent[who] = takes_part(step, who) && (is_doomed[who] || who == step->truant);
            any_absent |= is_absent[who];
            sender_absent |= is_absent[who] && who != step->to;
        }
        for (int who = 0; who < ranks; who++) {
            if (!takes_part(step, who) || is_absent[who]) continue;
            if (step->kind >= BARRIER) is_doomed[who] = any_absent;
            else if (who == step->to) is_doomed[who] = sender_absent;
            else is_doomed[who] = step->kind != SHORT && is_absent[step->to];
        }
    }
    for (int who = 0; who < ranks; who++) {
        if (is_doomed[who]) printf("%d ", who);
    }
    puts("are doomed");
}

static void play(const struct step *step, int tag) {
    static char block[2][LONG_BYTES];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int bytes = step->kind == LONG ? LONG_BYTES : 4, value = 1;
    int from = step->is_wildcard ? MPI_ANY_SOURCE : step->from;
    if (step->kind == BARRIER) {
        MPI_Barrier(step->comm);
    } else if (step->kind == ALLREDUCE) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, step->comm);
    } else if (step->kind >= IBARRIER) {
        MPI_Comm copy;
        if (step->kind == IBARRIER) MPI_Ibarrier(step->comm, requests);
        if (step->kind == IDUP) MPI_Comm_idup(step->comm, &copy, requests);
        MPI_Wait(requests, statuses);
    } else if (rank != step->to && (step->kind == SHORT || step->kind == LONG)) {
        MPI_Send(block[0], bytes, MPI_CHAR, step->to, tag, MPI_COMM_WORLD);
    } else if (rank != step->to) {
        MPI_Ssend(block[0], bytes, MPI_CHAR, step->to, tag, MPI_COMM_WORLD);
    } else if (step->kind < WAIT_ALL) {
        MPI_Recv(block[0], bytes, MPI_CHAR, from, tag, MPI_COMM_WORLD, statuses);
    } else {
        MPI_Irecv(block[1], bytes, MPI_CHAR, step->second, tag, MPI_COMM_WORLD, &requests[1]);
        MPI_Irecv(block[0], bytes, MPI_CHAR, from, tag, MPI_COMM_WORLD, &requests[0]);
        if (step->kind == WAIT_ANY) MPI_Waitany(2, requests, &value, statuses);
        MPI_Waitall(2, requests, statuses);
    }
}

int main(int count, char **words) {
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (count != 3 || ranks < 4 || ranks > MOST_RANKS) MPI_Abort(MPI_COMM_WORLD, 2);
    state = strtoull(words[1], NULL, 10);
    plan(strcmp(words[2], "faulty") == 0);
    if (rank == 0) print_doomed();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int position = 0; position < STEPS; position++) {
        const struct step *step = &steps[position];
        if (rank == step->sleeper) usleep(PAUSE_US);
        if (takes_part(step, rank) && rank != step->truant) play(step, position);
    }
    return MPI_Finalize();
}
