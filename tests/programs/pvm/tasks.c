/* Spawning, and what a task can learn of the virtual machine. */
#include "common.h"

static const char *base_name(const char *path) { return strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : "unset"; }

static void play(const char *part, int argc, char **argv) {
    if (!strcmp(part, "orphan")) {
        int parent = pvm_parent();
        printer = receive_int(-1, 1);
        SHOW(parent);
    }
    if (!strcmp(part, "arguments"))
        for (int i = 2; i < argc; i++) say("argument %d is '%s'", i, argv[i]);
    if (!strcmp(part, "folder")) {
        char folder[PATH_MAX];
        say("in %s", getcwd(folder, sizeof folder));
    }
    if (!strcmp(part, "exports")) say("COLOUR is %s, PVM_EXPORT is %s", variable("COLOUR"), variable("PVM_EXPORT"));
    if (!strcmp(part, "input")) SHOW(getchar());
    if (!strcmp(part, "siblings")) {
        int *tids, count = pvm_siblings(&tids);
        pvm_packf("%+ %d %*d", PvmDataDefault, count, count, tids);
        pvm_send(printer, 2);
    }
    over();
    await_go();
}

static void hear_out(int child) {
    listen_to(child);
    let_go(child);
    await_end(child);
}

static void try_spawn(const char *what, char *program, int flags, char *where, int count) {
    int tids[2] = {77, 77};
    char *arguments[] = {"idle", NULL};
    int started = pvm_spawn(program, arguments, flags, where, count, tids);
    if (started > 0)
        say("spawn %s -> %d", what, started);
    else
        say("spawn %s -> %d, with %d and %d", what, started, tids[0], tids[1]);
    for (int i = 0; i < started; i++) hear_out(tids[i]);
}

static void configuration(char *name, char *architecture) {
    int hosts = 0, formats = 0, host = pvm_tidtohost(pvm_mytid()), code = 77;
    struct pvmhostinfo *list;
    SHOW(pvm_config(&hosts, &formats, &list));
    say("%d host of %d format, with speed %d", hosts, formats, list->hi_speed);
    SHOW(list->hi_tid == host);
    snprintf(name, 256, "%s", list->hi_name);
    snprintf(architecture, 256, "%s", list->hi_arch);
    int signature = list->hi_dsig;
    SHOW(pvm_config(NULL, NULL, NULL));
    SHOW(pvm_archcode(architecture) == signature);
    SHOW(pvm_archcode("CRAY2"));
    SHOW(pvm_archcode(NULL));
    SHOW(pvm_mstat(name));
    SHOW(pvm_mstat("absent"));
    SHOW(pvm_mstat(""));
    SHOW(pvm_tidtohost(host) == host);
    SHOW(pvm_tidtohost(0));
    struct timeval clock, difference;
    SHOW(pvm_hostsync(host, &clock, &difference));
    SHOW(clock.tv_sec > 1000000000);
    SHOW(difference.tv_usec >= 0 && difference.tv_usec < 1000000);
    SHOW(pvm_hostsync(host, NULL, NULL));
    SHOW(pvm_hostsync(host + (100 << 18), &clock, NULL));
    SHOW(pvm_addhosts(&name, 1, &code));
    SHOW(code);
    SHOW(pvm_addhosts(&name, 0, &code));
    SHOW(pvm_delhosts(&name, 1, &code));
    SHOW(code);
    SHOW(pvm_delhosts((char *[]){"absent"}, 1, &code));
    SHOW(code);
    SHOW(pvm_delhosts(&name, 0, &code));
    SHOW(pvm_start_pvmd(0, NULL, 1));
    SHOW(strncmp(pvm_version(), "3.4", 3));
}

static void list_tasks(const char *what, int where) {
    int count = 0, me = pvm_mytid();
    struct pvmtaskinfo *list;
    int code = pvm_tasks(where, &count, &list);
    say("tasks of %s -> %d, with %d", what, code, count);
    for (int i = 0; i < count; i++) {
        const struct pvmtaskinfo *task = list + i;
        const char *parent = task->ti_ptid == me ? "this task" : task->ti_ptid ? "another" : "none";
        int is_sound = task->ti_host == pvm_tidtohost(task->ti_tid);
        is_sound &= (task->ti_pid == getpid()) == (task->ti_tid == me);
        const char *program = !strcmp(task->ti_a_out, own_path) ? "this program" : base_name(task->ti_a_out);
        say("  %s: parent %s, flags %#x, program '%s', sound %d", task->ti_tid == me ? "this task" : "a child",
            parent, task->ti_flag, program, is_sound);
    }
}

static void siblings(void) {
    int *own, tids[3], theirs[3], count;
    SHOW(pvm_siblings(&own));
    SHOW(own[0] == pvm_mytid());
    SHOW(spawn_as("siblings", PvmTaskDefault, NULL, 3, tids));
    for (int i = 0; i < 3; i++) {
        pvm_recv(tids[i], 2);
        pvm_unpackf("%d %3d", &count, theirs);
        say("%d siblings, in the order of the spawn: %d", count, !memcmp(tids, theirs, sizeof tids));
    }
    list_tasks("all", 0);
    list_tasks("this host", pvm_tidtohost(tids[0]));
    list_tasks("a child", tids[1]);
    for (int i = 0; i < 3; i++) hear_out(tids[i]);
    list_tasks("a dead child", tids[1]);
    list_tasks("an absent host", pvm_tidtohost(tids[0]) + (100 << 18));
}

static void exports(void) {
    unsetenv("PVM_EXPORT");
    setenv("COLOUR", "green", 1);
    SHOW(pvm_export("COLOUR"));
    SHOW(pvm_export("SHAPE"));
    SHOW(pvm_export("COLOUR"));
    hear_out(spawn_one("exports"));
    SHOW(pvm_unexport("COLOUR"));
    SHOW(pvm_unexport("SIZE"));
    hear_out(spawn_one("exports"));
}

int main(int argc, char **argv) {
    const char *part = begin(argc, argv);
    if (*part) {
        play(part, argc, argv);
        return pvm_exit();
    }
    char name[256], architecture[256];
    int child;
    SHOW(pvm_parent());
    configuration(name, architecture);
    siblings();
    try_spawn("here", own_path, PvmTaskHost, ".", 2);
    try_spawn("by name", own_path, PvmTaskHost, name, 1);
    try_spawn("by architecture", own_path, PvmTaskArch, architecture, 1);
    try_spawn("with a place but no flag", own_path, PvmTaskDefault, "absent", 1);
    try_spawn("with a flag but no place", own_path, PvmTaskHost, NULL, 1);
    try_spawn("off an absent host", own_path, PvmTaskHost | PvmHostCompl, "absent", 1);
    try_spawn("traced", own_path, PvmTaskTrace, NULL, 1);
    try_spawn("elsewhere", own_path, PvmTaskHost | PvmHostCompl, ".", 2);
    try_spawn("on an absent host", own_path, PvmTaskHost, "absent", 2);
    try_spawn("on an absent architecture", own_path, PvmTaskArch, "CRAY2", 2);
    try_spawn("of an absent program", "no-such-pvm-program", PvmTaskDefault, NULL, 2);
    try_spawn("of an absent path", "/no/such/program", PvmTaskDefault, NULL, 1);
    try_spawn("of no name", "", PvmTaskDefault, NULL, 1);
    try_spawn("of none", own_path, PvmTaskDefault, NULL, 0);
    SHOW(pvm_spawn(own_path, (char *[]){"arguments", "two words", "", "$HOME", NULL}, PvmTaskDefault, NULL, 1, &child));
    hear_out(child);
    SHOW(spawn_as("folder", PvmTaskHost, ".:/usr", 1, &child));
    hear_out(child);
    SHOW(spawn_as("folder", PvmTaskDefault, ":/etc", 1, &child));
    hear_out(child);
    SHOW(spawn_as("orphan", PvmNoSpawnParent, NULL, 1, &child));
    send_int(child, 1, pvm_mytid());
    hear_out(child);
    hear_out(spawn_one("input"));
    exports();
    say("a program that never enrolls:");
    SHOW(pvm_spawn("/bin/true", NULL, PvmTaskDefault, NULL, 1, &child));
    await_end(child);
    SHOW(pvm_pstat(child));
    return pvm_exit();
}
