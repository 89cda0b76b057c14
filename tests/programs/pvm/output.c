/* Children's output: caught in a file, and as messages. */
#include "common.h"

enum { TAG_OUTPUT = 10 };

static void play(const char *part) {
    if (!strcmp(part, "middle")) {
        int grandchild = spawn_one("talker");
        await_end(grandchild);
        return;
    }
    printf("first line\n");
    printf("second ");
    fflush(stdout);
    printf("line\n\n");
    printf("no end of line");
    fflush(stdout);
}

/* Prints each task's lines together, since those of two tasks may come in any order. */
static void print_caught(FILE *file) {
    char line[256], tags[4][32];
    int tasks = 0;
    for (rewind(file); fgets(line, sizeof line, file);) {
        char tag[32];
        int seen = 0;
        if (sscanf(line, "[t%31[0-9a-f]]", tag) != 1) {
            printf("  %s%s", line, strchr(line, '\n') ? "" : " (unfinished)\n");
            continue;
        }
        while (seen < tasks && strcmp(tags[seen], tag)) seen++;
        if (seen == tasks && tasks < 4) strcpy(tags[tasks++], tag);
    }
    for (int task = 0; task < tasks; task++) {
        size_t length = strlen(tags[task]);
        for (rewind(file); fgets(line, sizeof line, file);)
            if (!strncmp(line + 2, tags[task], length) && line[2 + length] == ']')
                printf("  [task %d%s", task, line + 2 + length);
    }
}

static void catching(char *part, int shows_tids) {
    FILE *file = tmpfile();
    if (!file) exit(2);
    say("catching a %s, with PvmShowTids %d:", part, shows_tids);
    pvm_setopt(PvmShowTids, shows_tids);
    SHOW(pvm_catchout(file));
    SHOW(pvm_getopt(PvmOutputTid) == pvm_mytid());
    spawn_one(part);
    /* This waits for the end of all that is caught. */
    SHOW(pvm_exit());
    print_caught(file);
    SHOW(pvm_catchout(NULL));
    SHOW(pvm_getopt(PvmOutputTid));
    fclose(file);
}

static void as_messages(void) {
    int me = pvm_mytid(), length = 0, announced = 0, begun = 0, ended = 0;
    char text[256] = "";
    pvm_setopt(PvmOutputTid, me);
    pvm_setopt(PvmOutputCode, TAG_OUTPUT);
    int child = spawn_one("talker");
    while (!announced || !begun || !ended) {
        pvm_recv(-1, TAG_OUTPUT);
        int tid = unpacked_int(), count = unpacked_int();
        if (tid != child) say("output of a stranger");
        if (count > 0 && length + count < (int)sizeof text) {
            pvm_upkbyte(text + length, count, 1);
            length += count;
        }
        if (count == 0) ended++;
        if (count == -1) announced += unpacked_int() == me;
        if (count == -2) begun += unpacked_int() == me;
    }
    say("as messages: announced %d, begun %d, ended %d:\n%s", announced, begun, ended, text);
}

int main(int argc, char **argv) {
    const char *part = begin(argc, argv);
    if (!strcmp(part, "complainer")) {
        fprintf(stderr, "on standard error\n");
    } else if (*part) {
        play(part);
    } else {
        catching("talker", 1);
        catching("complainer", 1);
        catching("middle", 1);
        catching("talker", 0);
        as_messages();
    }
    return pvm_exit();
}
