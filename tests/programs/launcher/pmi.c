/* pmi REQUEST...: sends each request to the launcher as another MPI would, and prints the reply. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    const char *variable = getenv("PMI_FD");
    if (!variable) return 2;
    FILE *replies = fdopen(atoi(variable), "r");
    if (!replies) return 2;
    char reply[2048];
    for (int index = 1; index < argc; index++) {
        dprintf(fileno(replies), "%s\n", argv[index]);
        if (fgets(reply, sizeof reply, replies)) fputs(reply, stdout);
    }
    fclose(replies);
    return 0;
}
