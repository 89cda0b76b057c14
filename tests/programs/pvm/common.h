/* What the PVM programs share. Each spawns itself, and only the first task prints, so the order of lines is fixed. */
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include <pvm3.h>

enum { TAG_LINE = 900, TAG_GO, TAG_GONE };

static char own_path[PATH_MAX];

/* The task that prints this one's lines, or 0 in that task. */
static int printer;

/* Sends with buffers and a context of its own, so that a test's are left as they were. */
static inline void send_aside(int tid, int tag, char *text) {
    int context = pvm_setcontext(PvmBaseContext);
    int saved = pvm_setsbuf(pvm_mkbuf(PvmDataDefault));
    pvm_pkstr(text);
    pvm_send(tid, tag);
    pvm_freebuf(pvm_setsbuf(saved));
    pvm_setcontext(context);
}

static inline void receive_aside(int tid, int tag, char *text) {
    int context = pvm_setcontext(PvmBaseContext);
    int saved = pvm_setrbuf(0);
    if (pvm_recv(tid, tag) < 0 || pvm_upkstr(text) < 0) exit(3);
    pvm_freebuf(pvm_setrbuf(saved));
    pvm_setcontext(context);
}

__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (printer)
        send_aside(printer, TAG_LINE, line);
    else
        puts(line);
}

/* Prints what a child says, until it is `over`. */
static inline void listen_to(int child) {
    char line[1024];
    for (receive_aside(child, TAG_LINE, line); *line; receive_aside(child, TAG_LINE, line)) say("  child: %s", line);
}

static inline void over(void) { send_aside(printer, TAG_LINE, ""); }

static inline void let_go(int tid) { send_aside(tid, TAG_GO, ""); }

static inline void await_go(void) {
    char nothing[1];
    receive_aside(-1, TAG_GO, nothing);
}

static inline void await_end(int tid) {
    pvm_notify(PvmTaskExit, TAG_GONE, 1, &tid);
    pvm_recv(-1, TAG_GONE);
}

/* An id differs from run to run, so only its sign is shown. */
static inline int say_id(const char *call, int id) {
    if (id > 0)
        say("%s -> an id", call);
    else
        say("%s -> %d", call, id);
    return id;
}

#define SHOW(call) say("%s -> %d", #call, (int)(call))
#define SHOW_ID(call) say_id(#call, call)

/* For what a task learns a little after another: the runner's deadline bounds the wait. */
#define AWAIT(condition) \
    while (!(condition)) usleep(1000)

/* Enrolls, and gives the part that this task plays, which is "" in the first. */
static inline const char *begin(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!realpath(argv[0], own_path) || pvm_mytid() < 0) exit(2);
    pvm_setopt(PvmAutoErr, 0);
    if (argc < 2) return "";
    if (pvm_parent() > 0) printer = pvm_parent();
    return argv[1];
}

static inline int spawn_as(char *part, int flags, char *where, int count, int *tids) {
    char *arguments[] = {part, NULL};
    return pvm_spawn(own_path, arguments, flags, where, count, tids);
}

static inline int spawn_one(char *part) {
    int tid = 0;
    if (spawn_as(part, PvmTaskDefault, NULL, 1, &tid) != 1) {
        say("no task for %s: %d", part, tid);
        exit(4);
    }
    return tid;
}

static inline int length_of(int buffer) {
    int bytes = -1;
    int code = pvm_bufinfo(buffer, &bytes, NULL, NULL);
    return code < 0 ? code : bytes;
}

static inline void send_int(int tid, int tag, int value) {
    pvm_initsend(PvmDataDefault);
    pvm_pkint(&value, 1, 1);
    pvm_send(tid, tag);
}

static inline int unpacked_int(void) {
    int value = -999;
    int code = pvm_upkint(&value, 1, 1);
    return code < 0 ? code : value;
}

static inline int receive_int(int tid, int tag) {
    int code = pvm_recv(tid, tag);
    return code < 0 ? code : unpacked_int();
}

/* Sends the active buffer to this task, and makes it the one to unpack. */
static inline int loop_back(void) {
    int code = pvm_send(pvm_mytid(), 1);
    return code < 0 ? code : pvm_recv(pvm_mytid(), 1);
}
