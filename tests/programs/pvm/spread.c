/* Takes the steps that its arguments name, on a machine of several hosts.
     hosts                    lists them
     spawn HOW WHERE COUNT    HOW is anywhere, on, off, of or not-of; prints where the tasks ran, in order of name
     hasty HOST COUNT         tasks there send a large message and end; counts those that precede the notice
     dying HOST COUNT         the same for the last of 50 small messages, after which they die
     add HOST
     delete HOST              with a task there, which must end
     lose HOST                the same, but it prints "waiting", and the test takes the host away */
#include "common.h"

enum { TAG_NAME = 10, TAG_HOST, TAG_EXIT, TAG_FILLER, MOST = 16, NAME = 64 };

static int host_called(const char *name) {
    int count;
    struct pvmhostinfo *list;
    pvm_config(&count, NULL, &list);
    for (int i = 0; i < count; i++)
        if (!strcmp(list[i].hi_name, name)) return list[i].hi_tid;
    return 0;
}

static void list_hosts(void) {
    int count, formats;
    struct pvmhostinfo *list;
    pvm_config(&count, &formats, &list);
    printf("hosts:");
    for (int i = 0; i < count; i++) printf(" %s", list[i].hi_name);
    printf(", formats: %d\n", formats);
}

static int by_name(const void *a, const void *b) { return strcmp(a, b); }

static void spawn(const char *how, char *where, int count) {
    int tids[MOST], flags = !strcmp(how, "on")       ? PvmTaskHost
                            : !strcmp(how, "off")    ? PvmTaskHost | PvmHostCompl
                            : !strcmp(how, "of")     ? PvmTaskArch
                            : !strcmp(how, "not-of") ? PvmTaskArch | PvmHostCompl
                                                     : PvmTaskDefault;
    char names[MOST][NAME];
    int started = spawn_as("name", flags, where, count, tids);
    for (int i = 0; i < started; i++) {
        pvm_recv(tids[i], TAG_NAME);
        pvm_upkstr(names[i]);
        if (pvm_tidtohost(tids[i]) != host_called(names[i])) say("pvm_tidtohost is wrong for %s", names[i]);
    }
    if (started > 0) qsort(names, started, NAME, by_name);
    printf("spawn %s %s:", how, where);
    for (int i = 0; i < count; i++) i < started ? printf(" %s", names[i]) : printf(" %d", tids[i]);
    printf("\n");
}

static void hasty(char *part, char *where, int count) {
    int arrived = 0;
    for (int i = 0, task; i < count && spawn_as(part, PvmTaskHost, where, 1, &task) == 1; i++) {
        await_end(task);
        arrived += pvm_nrecv(task, TAG_NAME) > 0;
    }
    say("%s %s: %d arrived", part, where, arrived);
}

static void add(char *name) {
    int code = 0;
    pvm_notify(PvmHostAdd, TAG_HOST, 1, NULL);
    if (pvm_addhosts(&name, 1, &code) != 1) {
        pvm_notify(PvmHostAdd, TAG_HOST, 0, NULL);
        say("add %s: %d", name, code);
        return;
    }
    int is_notified = receive_int(-1, TAG_HOST) == 1 && unpacked_int() == code;
    say("add %s: listed %d, notified %d", name, host_called(name) == code, is_notified);
}

static void take_away(const char *step, char *name) {
    int host = host_called(name), task = 0, code = 0;
    if (spawn_as("stay", PvmTaskHost, name, 1, &task) != 1) exit(4);
    pvm_recv(task, TAG_NAME);
    pvm_joingroup("all");
    pvm_notify(PvmHostDelete, TAG_HOST, 1, &host);
    pvm_notify(PvmTaskExit, TAG_EXIT, 1, &task);
    if (!strcmp(step, "lose"))
        say("waiting");
    else if (pvm_delhosts(&name, 1, &code) != 1)
        say("pvm_delhosts failed with %d", code);
    int host_is_notified = receive_int(-1, TAG_HOST) == host, task_is_notified = receive_int(-1, TAG_EXIT) == task;
    AWAIT(pvm_gsize("all") == 1);
    pvm_lvgroup("all");
    pvm_initsend(PvmDataDefault);
    say("%s %s: notified %d %d, mstat %d, pstat %d, send %d", step, name, host_is_notified, task_is_notified,
        pvm_mstat(name), pvm_pstat(task), pvm_send(task, 1));
}

static void play(const char *part) {
    char name[NAME] = "";
    int stays = !strcmp(part, "stay");
    if (stays) pvm_joingroup("all");
    gethostname(name, sizeof name - 1);
    pvm_packf("%+ %s", PvmDataDefault, name);
    static char ballast[4 << 20];
    if (!strcmp(part, "hasty")) pvm_pkbyte(ballast, sizeof ballast, 1);
    int dies = !strcmp(part, "dying");
    for (int i = 1; dies && i < 50; i++) pvm_send(printer, TAG_FILLER);
    pvm_send(printer, TAG_NAME);
    if (dies) _exit(0);
    if (stays)
        for (;;) pause();
}

int main(int argc, char **argv) {
    const char *part = begin(argc, argv);
    if (printer) {
        play(part);
        return pvm_exit();
    }
    for (char **word = argv + 1; *word; word++) {
        if (!strcmp(*word, "hosts")) {
            list_hosts();
        } else if (!strcmp(*word, "spawn")) {
            spawn(word[1], word[2], atoi(word[3]));
            word += 3;
        } else if (!strcmp(*word, "hasty") || !strcmp(*word, "dying")) {
            hasty(word[0], word[1], atoi(word[2]));
            word += 2;
        } else if (!strcmp(*word, "add")) {
            add(*++word);
        } else {
            take_away(word[0], word[1]);
            word++;
        }
    }
    return pvm_exit();
}
