/* lines COUNT LENGTH: prints lines that are all one letter, a for rank 0, b for rank 1 and so on.
   Output is block-buffered, so most writes end inside a line. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    const char *rank = getenv("MUSTER_RANK");
    if (argc != 3 || !rank) return 2;
    int letter = 'a' + atoi(rank) % 26, length = atoi(argv[2]);
    for (int count = atoi(argv[1]); count > 0; count--) {
        for (int column = 0; column < length; column++) putchar(letter);
        putchar('\n');
    }
    return 0;
}
