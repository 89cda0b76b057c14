/* Stands in for one of another PVM's two libraries, as far as which_pvm.c can tell. */
#ifdef GROUPS
int pvm_gsize(const char *group) { return !group; }
#else
const char *pvm_version(void) { return "other"; }
#endif
