/* The pieces of a pipeline that weighs the launcher while much data passes through it.

     write MB          writes that many megabytes of lines
     read MB           reads slowly, and fails unless exactly that many arrive
     peak COMMAND...   runs it, and prints to stderr the peak MiB of its largest process */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEGABYTE = 1000 * 1000, LINE = 100 };

static int write_lines(long bytes) {
  for (long line = 0; line < bytes / LINE; line++) printf("%*ld\n", LINE - 1, line);
  return fflush(stdout) != 0;
}

static int read_slowly(long bytes) {
  static char buffer[1 << 16];
  for (size_t length; (length = fread(buffer, 1, sizeof buffer, stdin)) > 0; usleep(300)) bytes -= (long)length;
  if (bytes != 0) fprintf(stderr, "streams: %ld bytes are missing\n", bytes);
  return bytes != 0;
}

static int report_peak(char **command) {
  int status;
  struct rusage usage;
  pid_t child = fork();
  if (child == 0) {
    execvp(command[0], command);
    perror(command[0]);
    _exit(127);
  }
  if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0) return 1;
  fprintf(stderr, "%f\n", (double)usage.ru_maxrss / 1024);
  return 0;
}

int main(int argc, char **argv) {
  if (argc == 3 && !strcmp(argv[1], "write")) return write_lines(atol(argv[2]) * MEGABYTE);
  if (argc == 3 && !strcmp(argv[1], "read")) return read_slowly(atol(argv[2]) * MEGABYTE);
  if (argc >= 3 && !strcmp(argv[1], "peak")) return report_peak(argv + 2);
  fputs("usage: streams write MB | read MB | peak COMMAND...\n", stderr);
  return 2;
}
