/* Meets as PyTorch's env:// does: rank 0 listens on MASTER_PORT, and the others call MASTER_ADDR
   until it answers. Rank 0 prints the sum of their ranks, and then waits for its input to end. */
#define _POSIX_C_SOURCE 200809L
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static const char *variable(const char *name) {
  const char *value = getenv(name);
  if (!value) exit(2);
  return value;
}

static int serve(int size) {
  struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(atoi(variable("MASTER_PORT")))};
  int listener = socket(AF_INET, SOCK_STREAM, 0), yes = 1, sum = 0;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (bind(listener, (struct sockaddr *)&any, sizeof any) || listen(listener, size)) return perror("listen"), 1;
  for (int callers = 1; callers < size; callers++) {
    int rank = 0;
    if (recv(accept(listener, NULL, NULL), &rank, sizeof rank, MSG_WAITALL) != sizeof rank) return 1;
    sum += rank;
  }
  printf("sum %d at %s\n", sum, variable("MASTER_ADDR"));
  fflush(stdout);
  while (getchar() != EOF) continue;
  return 0;
}

int main(void) {
  int rank = atoi(variable("RANK"));
  if (rank == 0) return serve(atoi(variable("WORLD_SIZE")));
  struct addrinfo wanted = {.ai_socktype = SOCK_STREAM}, *store;
  if (getaddrinfo(variable("MASTER_ADDR"), variable("MASTER_PORT"), &wanted, &store)) return 1;
  for (;;) {
    int call = socket(store->ai_family, SOCK_STREAM, 0);
    if (connect(call, store->ai_addr, store->ai_addrlen) == 0) return write(call, &rank, sizeof rank) != sizeof rank;
    close(call);
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
  }
}
