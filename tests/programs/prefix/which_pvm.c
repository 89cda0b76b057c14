/* Prints the files that PVM's calls, and its calls for groups, were loaded from. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pvm3.h>

int main(int argc, char **argv) {
  const char *names[] = {"pvm_version", "pvm_gsize"};
  Dl_info place;
  /* These only make it need both libraries. */
  if (argc > 1) return pvm_gsize(argv[1]) + !pvm_version();
  for (int i = 0; i < 2; i++) {
    if (!dladdr(dlsym(RTLD_DEFAULT, names[i]), &place)) return 1;
    puts(place.dli_fname);
  }
}
