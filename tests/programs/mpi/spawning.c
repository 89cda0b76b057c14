/* Spawning. The first argument names a case, whose children run the same case and see a parent. */
#define _GNU_SOURCE
#include "check.h"
#include <dirent.h>
#include <signal.h>
#include <unistd.h>

static char **words;
static MPI_Comm parent;

static MPI_Comm spawn(MPI_Comm from, int count, MPI_Info info, char *role) {
    MPI_Comm children;
    char *arguments[] = {words[1], role, NULL};
    MPI_Comm_spawn(words[0], arguments, count, info, 0, from, &children, MPI_ERRCODES_IGNORE);
    return children;
}

static MPI_Comm other_side(int count) {
    return parent == MPI_COMM_NULL ? spawn(WORLD, count, MPI_INFO_NULL, NULL) : parent;
}

static void look(void) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

static int entries(const char *folder) {
    int count = 0;
    DIR *list = opendir(folder);
    while (readdir(list)) count++;
    closedir(list);
    return count;
}

/* Short and long messages between all pairs, collectives, a window and a file. */
static void exercise(MPI_Comm all) {
    enum { LONG = 300000 };
    int own = ASK(MPI_Comm_rank, all), size = ASK(MPI_Comm_size, all), sum = 0, got = -1;
    unsigned char *out = allocate(LONG), *in = allocate(LONG);
    fill(out, LONG, own);
    for (int step = 1; step < size; step++) {
        int from = (own + size - step) % size;
        MPI_Sendrecv(out, LONG, MPI_BYTE, (own + step) % size, 0, in, LONG, MPI_BYTE, from, 0, all,
                     MPI_STATUS_IGNORE);
        CHECK_EQUAL(filled(in, LONG, from), LONG);
    }
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, all);
    CHECK_EQUAL(sum, size * (size - 1) / 2);
    MPI_Bcast(out, LONG, MPI_BYTE, size - 1, all);
    CHECK_EQUAL(filled(out, LONG, size - 1), LONG);

    int *cell;
    MPI_Win window;
    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, all, &cell, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&own, 1, MPI_INT, (own + 1) % size, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK_EQUAL(*cell, (own + size - 1) % size);
    MPI_Win_free(&window);

    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_EQUAL(MPI_File_open(all, "of-all-jobs", mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_write_ordered(file, &own, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(all);
    MPI_File_read_at_all(file, (size - 1 - own) * sizeof got, &got, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, size - 1 - own);
    MPI_File_close(&file);

    /* Only ranks of one job share memory. */
    MPI_Comm near;
    MPI_Group groups[3];
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near);
    MPI_Comm_group(near, &groups[0]);
    MPI_Comm_group(WORLD, &groups[1]);
    MPI_Group_difference(groups[0], groups[1], &groups[2]);
    CHECK_EQUAL(ASK(MPI_Group_size, groups[2]), 0);
    MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, near, &cell, &window);
    MPI_Win_free(&window);
    MPI_Comm_free(&near);
    free(out);
    free(in);
}

static MPI_Comm merged(MPI_Comm inter, int is_high) {
    MPI_Comm all;
    MPI_Intercomm_merge(inter, is_high, &all);
    return all;
}

/* The second and the third job meet only through the first, and then go on without it. */
static void three_jobs(void) {
    int job = parent == MPI_COMM_NULL ? 0 : atoi(words[2]), first_size = ranks;
    MPI_Comm second = parent, third = parent, pair = MPI_COMM_NULL, inter;
    if (job == 0) second = spawn(WORLD, 2, MPI_INFO_NULL, "1");
    if (job == 0) third = spawn(WORLD, 2, MPI_INFO_NULL, "2");
    if (job != 0) first_size = ASK(MPI_Comm_remote_size, parent);
    if (job != 2) pair = merged(second, job);
    MPI_Intercomm_create(job == 2 ? WORLD : pair, 0, job == 1 ? MPI_COMM_NULL : third, 0, 7, &inter);
    MPI_Comm all = merged(inter, job == 2), children, between;
    CHECK_EQUAL(ASK(MPI_Comm_rank, all), job == 0 ? rank : first_size + 2 * (job - 1) + rank);
    exercise(all);

    MPI_Comm_split(all, job == 0 ? MPI_UNDEFINED : 0, 0, &children);
    if (job != 0) MPI_Intercomm_create(WORLD, 0, children, job == 1 ? 2 : 0, 8, &between);
    MPI_Comm_disconnect(&all);
    MPI_Comm_disconnect(&inter);
    if (job != 2) MPI_Comm_disconnect(&pair);
    if (job != 2) MPI_Comm_disconnect(&second);
    if (job != 1) MPI_Comm_disconnect(&third);
    if (job == 0) return;
    MPI_Comm_get_parent(&parent);
    CHECK_EQUAL(parent, MPI_COMM_NULL);
    int theirs = 0;
    MPI_Allreduce(&job, &theirs, 1, MPI_INT, MPI_SUM, between);
    CHECK_EQUAL(theirs, 2 * (3 - job));
}

static void several_programs(void) {
    MPI_Comm other = parent;
    if (parent == MPI_COMM_NULL) {
        char *programs[] = {words[0], words[0]}, *first[] = {words[1], "two words", NULL};
        char *second[] = {words[1], "$x;\n", NULL}, **arguments[] = {first, second};
        int counts[] = {1, 2}, codes[] = {-1, -1, -1}, root = ranks - 1;
        MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
        if (rank == root) {
            MPI_Comm_spawn_multiple(2, programs, arguments, counts, infos, root, WORLD, &other, codes);
        } else {
            MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, root, WORLD, &other, codes);
        }
        CHECK_INTS(codes, MPI_SUCCESS, MPI_SUCCESS, MPI_SUCCESS);
        CHECK_EQUAL(ASK(MPI_Comm_remote_size, other), 3);
    } else {
        int *number;
        CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_APPNUM, &number));
        CHECK_EQUAL(*number, rank > 0);
        CHECK(!strcmp(words[2], rank > 0 ? "$x;\n" : "two words"));
    }
    /* The children end without disconnecting, which must not keep the parents waiting. */
    if (parent == MPI_COMM_NULL) MPI_Comm_disconnect(&other);
}

static void a_missing_program(void) {
    MPI_Comm children = WORLD;
    int codes[2], length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int code = MPI_Comm_spawn("./absent", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &children, codes);
    CHECK_CLASS(code, MPI_ERR_SPAWN);
    CHECK_CLASS(codes[1], MPI_ERR_SPAWN);
    CHECK_EQUAL(children, MPI_COMM_NULL);
    MPI_Error_string(code, text, &length);
    CHECK(strstr(text, "absent"));
    CHECK_CLASS(MPI_Comm_spawn("x", MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, WORLD, &children, codes),
                MPI_ERR_ARG);
}

/* Sends that nobody waits for still arrive, after their communicator has gone in either way. */
static void loose_ends(void) {
    enum { LONG = 5000000 };
    static unsigned char bytes[2][LONG];
    MPI_Comm other = other_side(1), copy;
    MPI_Request requests[2];
    if (parent != MPI_COMM_NULL) fill(bytes[0], LONG, 3);
    MPI_Comm_dup(other, &copy);
    for (int turn = 0; turn < 2; turn++) {
        MPI_Comm *comm = turn ? &other : &copy;
        if (parent != MPI_COMM_NULL) {
            MPI_Isend(bytes[0], LONG, MPI_BYTE, 0, 0, *comm, &requests[turn]);
            MPI_Request_free(&requests[turn]);
        } else {
            MPI_Irecv(bytes[turn], LONG, MPI_BYTE, rank ? MPI_PROC_NULL : 0, 0, *comm, &requests[turn]);
        }
        if (turn) MPI_Comm_free(comm);
        else MPI_Comm_disconnect(comm);
    }
    if (parent != MPI_COMM_NULL) return;
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int turn = 0; turn < 2 && rank == 0; turn++) CHECK_EQUAL(filled(bytes[turn], LONG, 3), LONG);
}

/* The second argument says how often. */
static void again_and_again(void) {
    int files = 0, threads = 0;
    for (int round = 0; round < (words[2] ? atoi(words[2]) : 1); round++) {
        MPI_Comm other = other_side(2);
        MPI_Barrier(other);
        MPI_Comm_disconnect(&other);
        if (round == 0) files = entries("/proc/self/fd"), threads = entries("/proc/self/task");
    }
    /* A link goes once its other end has answered the goodbye. */
    while (entries("/proc/self/fd") > files || entries("/proc/self/task") > threads) {
        look();
    }
}

/* The parents wait for a message from a child that dies, with which they have never talked. */
static void dying_connected(void) {
    MPI_Comm other = other_side(2);
    if (parent != MPI_COMM_NULL && rank == 1) raise(SIGKILL);
    MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE);
}

/* The second argument names the children's host. */
static void elsewhere(void) {
    MPI_Comm other = parent;
    char host[MPI_MAX_PROCESSOR_NAME];
    (void)ASK(MPI_Get_processor_name, host);
    if (parent == MPI_COMM_NULL) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "host", words[2]);
        other = spawn(WORLD, 2, info, words[2]);
    } else {
        CHECK(!strcmp(host, words[2]));
    }
    MPI_Comm all = merged(other, 0);
    exercise(all);
    MPI_Comm_disconnect(&all);
    MPI_Comm_disconnect(&other);
}

int main(int argc, char **argv) {
    const Case cases[] = {CASE(three_jobs),         CASE(several_programs), CASE(a_missing_program),
                          CASE(loose_ends),         CASE(again_and_again),  CASE(dying_connected),
                          CASE(elsewhere)};
    MPI_Init(&argc, &argv);
    rank = ASK(MPI_Comm_rank, WORLD);
    ranks = ASK(MPI_Comm_size, WORLD);
    MPI_Comm_get_parent(&parent);
    int speaks = rank == 0 && parent == MPI_COMM_NULL, index = 0;
    words = argv;
    while (strcmp(cases[index].name, words[1])) CHECK(++index < COUNT(cases));
    current_case = cases[index].name;
    cases[index].run();
    MPI_Finalize();
    if (speaks) puts("passed");
    return 0;
}
