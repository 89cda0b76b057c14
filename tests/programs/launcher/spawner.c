/* Does the steps on its command line, and prints what came of each:
 *
 *   spawn [KEY=VALUE]... COUNT PROGRAM [ARGUMENT]... [: [KEY=VALUE]... COUNT PROGRAM ...] ,
 *   publish NAME PORT      lookup NAME      unpublish NAME
 *   show                   prints this rank's place
 *   wait                   until the input ends
 *   pause                  for ever
 *
 * A spawned one meets its parent first, and parts from it last. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 16 };

static int rank, child_count;
static MPI_Comm children[MOST];

static void report(const char *step, int code, const char *outcome) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    if (code != MPI_SUCCESS) MPI_Error_string(code, text, &length);
    if (rank == 0) printf("%s: %s%s\n", step, code ? "refused: " : "", code ? text : outcome);
}

/* Returns the words that follow. */
static char **spawn(char **word) {
    char *programs[MOST], **arguments[MOST];
    int counts[MOST], count = 0;
    MPI_Info infos[MOST];
    for (int more = 1; more; count++) {
        MPI_Info_create(&infos[count]);
        for (char *value; (value = strchr(*word, '=')); word++) {
            *value = '\0';
            MPI_Info_set(infos[count], *word, value + 1);
        }
        counts[count] = atoi(*word++);
        programs[count] = *word++;
        if (!strcmp(programs[count], "SELF")) programs[count] = realpath("/proc/self/exe", NULL);
        arguments[count] = word;
        while (*word && strcmp(*word, ":") && strcmp(*word, ",")) word++;
        more = *word && **word == ':';
        if (*word) *word++ = NULL;
    }
    MPI_Comm *made = &children[child_count];
    int size = 0, code = MPI_Comm_spawn_multiple(count, programs, arguments, counts, infos, 0,
                                                 MPI_COMM_WORLD, made, MPI_ERRCODES_IGNORE);
    if (code == MPI_SUCCESS) {
        child_count++;
        MPI_Comm_remote_size(*made, &size);
        MPI_Barrier(*made);
    }
    char outcome[16];
    sprintf(outcome, "%d", size);
    report("spawn", code, outcome);
    return word;
}

static void show(void) {
    char host[256], version[MPI_MAX_LIBRARY_VERSION_STRING];
    int *program, *universe, size, found;
    gethostname(host, sizeof host);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &found);
    MPI_Get_library_version(version, &found);
    printf("%s %d/%d program %d universe %d %s\n", host, rank, size, *program, *universe,
           strtok(version, " "));
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) MPI_Barrier(parent);

    for (char **word = argv + 1, port[MPI_MAX_PORT_NAME] = ""; *word;) {
        const char *step = *word++;
        if (!strcmp(step, "spawn")) word = spawn(word);
        if (!strcmp(step, "show")) show();
        while (!strcmp(step, "wait") && getchar() != EOF) {}
        while (!strcmp(step, "pause")) pause();
        if (!strcmp(step, "lookup")) report(step, MPI_Lookup_name(*word++, MPI_INFO_NULL, port), port);
        if (!strcmp(step, "unpublish")) report(step, MPI_Unpublish_name(*word++, MPI_INFO_NULL, port), "done");
        if (!strcmp(step, "publish")) {
            report(step, MPI_Publish_name(word[0], MPI_INFO_NULL, strcpy(port, word[1])), "done");
            word += 2;
        }
    }

    for (int child = 0; child < child_count; child++) MPI_Comm_disconnect(&children[child]);
    if (parent != MPI_COMM_NULL) MPI_Comm_disconnect(&parent);
    MPI_Finalize();
    return 0;
}
