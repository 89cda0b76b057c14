/* mapper FILE...: maps each file, prints "ready", and waits to be killed. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    for (int index = 1; index < argc; index++) {
        int file = open(argv[index], O_RDONLY);
        if (mmap(NULL, 1, PROT_READ, MAP_SHARED, file, 0) == MAP_FAILED) return 2;
        close(file);
    }
    puts("ready");
    fflush(stdout);
    for (;;) pause();
}
