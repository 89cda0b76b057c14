/* Prints a word that a test can change through a header, and calls the math library. */
#include <math.h>
#include <stdio.h>

#if __has_include("the greeting.h")
#include "the greeting.h"
#else
#define GREETING "hello"
#endif

int main(int argc, char **argv) {
  (void)argv;
  printf("%s %.0f\n", GREETING, cbrt(8.0 * argc));
}
