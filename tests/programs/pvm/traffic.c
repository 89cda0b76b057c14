/* Messages between tasks that come and go. The arguments name the scene and give its size. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pvm3.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d fails\n", __LINE__), pvm_halt(), exit(1)))

enum { LONGEST = 6 << 20, DATA = 1, ENDED };

static char **arguments;
static int parent, size, *children, values[LONGEST];

static void spawn(int count) { CHECK(pvm_spawn(arguments[0], arguments + 1, 0, "", count, children) == count); }

static void send_numbered(int tid, int number, int length) {
    for (int at = 0; at < length; at++) values[at] = number * 31 + at;
    pvm_initsend(number % 3);
    pvm_pkint(&number, 1, 1), pvm_pkint(&length, 1, 1), pvm_pkint(values, length, 1);
    CHECK(pvm_send(tid, DATA) == 0);
}

static int unpack_numbered(void) {
    int number = 0, length = 0;
    pvm_upkint(&number, 1, 1), pvm_upkint(&length, 1, 1);
    CHECK(pvm_upkint(values, length, 1) == 0);
    for (int at = 0; at < length; at++) CHECK(values[at] == number * 31 + at);
    return number;
}

static int open_files(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* Each sends everything before it receives anything. */
static void storm(void) {
    enum { ROUNDS = 40 };
    if (parent < 0) {
        spawn(size);
        for (int left = size; left > 0; left--) CHECK(pvm_recv(-1, ENDED) > 0);
        return;
    }
    int *all, count = pvm_siblings(&all);
    unsigned seed = (unsigned)pvm_mytid();
    for (int round = 0; round < ROUNDS; round++) {
        for (int other = 0; other < count; other++) {
            send_numbered(all[other], round, rand_r(&seed) % (rand_r(&seed) % 16 ? 40 : 2000000 / count));
        }
    }
    for (int other = 0; other < count; other++) {
        for (int round = 0; round < ROUNDS; round++) CHECK(pvm_recv(all[other], DATA) > 0 && unpack_numbered() == round);
    }
    pvm_initsend(PvmDataRaw), pvm_send(parent, ENDED);
}

/* A child's message comes before the notice of its end, and nothing of the child stays. */
static void churn(void) {
    enum { WAVE = 10 };
    if (parent > 0) {
        pvm_recv(parent, DATA);
        send_numbered(parent, unpack_numbered(), 50000);
        exit(0);
    }
    int files = open_files();
    for (int wave = 0; wave < size / WAVE; wave++) {
        spawn(WAVE);
        pvm_notify(PvmTaskExit, ENDED, WAVE, children);
        for (int at = 0; at < WAVE; at++) send_numbered(children[at], at, 10);
        for (int left = WAVE, tid = 0; left > 0; left--) {
            pvm_recv(-1, ENDED), pvm_upkint(&tid, 1, 1);
            CHECK(pvm_nrecv(tid, DATA) > 0);
            CHECK(children[unpack_numbered()] == tid);
        }
    }
    CHECK(open_files() <= files + WAVE);
}

static void await_signal(void) {
    sigset_t set;
    int number;
    sigemptyset(&set), sigaddset(&set, SIGUSR1), sigwait(&set, &number);
}

/* The child makes no call until all has been sent. */
static void absent(void) {
    if (parent < 0) {
        spawn(1);
        pvm_recv(children[0], ENDED);
        for (int number = 0; number < size; number++) send_numbered(children[0], number, number % 2 ? 3 : LONGEST);
        pvm_sendsig(children[0], SIGUSR1);
        pvm_recv(children[0], ENDED);
        return;
    }
    pvm_initsend(PvmDataRaw), pvm_send(parent, ENDED);
    await_signal();
    for (int number = 0; number < size; number++) CHECK(pvm_recv(parent, DATA) > 0 && unpack_numbered() == number);
    pvm_initsend(PvmDataRaw), pvm_send(parent, ENDED);
}

/* The child enrols amid the messages, of which the first are kept for it. */
static void unborn(void) {
    if (parent > 0) {
        for (int number = 0; number < size; number++) CHECK(pvm_recv(parent, DATA) > 0 && unpack_numbered() == number);
        puts("received");
        return;
    }
    setenv("WAITS_FOR", "unborn.go", 1), pvm_export("WAITS_FOR");
    spawn(1);
    for (int number = 0; number < size; number++) {
        if (number == size / 2) CHECK(fclose(fopen("unborn.go", "w")) == 0);
        send_numbered(children[0], number, 1000);
    }
}

int main(int count, char **words) {
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGUSR1), sigprocmask(SIG_BLOCK, &set, NULL);
    while (getenv("WAITS_FOR") && access(getenv("WAITS_FOR"), F_OK)) usleep(1000);
    if (count != 3) return 2;
    arguments = words, parent = pvm_parent(), size = atoi(words[2]);
    children = calloc((size_t)size + 10, sizeof *children);
    const char *scene = words[1];
    (!strcmp(scene, "storm") ? storm : !strcmp(scene, "churn") ? churn : !strcmp(scene, "absent") ? absent : unborn)();
    if (parent < 0) puts("passed");
    free(children);
    return pvm_exit();
}
