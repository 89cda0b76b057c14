/* Values cached on communicators and types, and their callbacks. */
#include "check.h"

static int values[4], extra;
static int deletions, verdict = MPI_SUCCESS;
static void *last_deleted;

/* The copy's value is the next of `values`. */
static int copy_next(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep) {
    CHECK(comm != MPI_COMM_NULL && key != MPI_KEYVAL_INVALID && state == &extra);
    *(int **)out = (int *)in + 1;
    *keep = 1;
    return verdict;
}

static int note_deletion(MPI_Comm comm, int key, void *value, void *state) {
    CHECK(comm != MPI_COMM_NULL && key != MPI_KEYVAL_INVALID && state == &extra);
    deletions++;
    last_deleted = value;
    return verdict;
}

static int new_key(MPI_Comm_copy_attr_function *copy) {
    int key;
    deletions = 0;
    MPI_Comm_create_keyval(copy, note_deletion, &key, &extra);
    return key;
}

static int *lookup(MPI_Comm comm, int key) {
    int *value = NULL;
    return ASK(MPI_Comm_get_attr, comm, key, &value) ? value : NULL;
}

static void a_value_is_deleted_when_replaced_or_removed(void) {
    int key = new_key(MPI_COMM_NULL_COPY_FN);
    CHECK(!lookup(WORLD, key));
    MPI_Comm_set_attr(WORLD, key, &values[0]);
    CHECK(lookup(WORLD, key) == &values[0] && !lookup(MPI_COMM_SELF, key));
    MPI_Comm_set_attr(WORLD, key, &values[1]);
    CHECK(lookup(WORLD, key) == &values[1] && deletions == 1 && last_deleted == &values[0]);
    MPI_Comm_delete_attr(WORLD, key);
    CHECK(!lookup(WORLD, key) && deletions == 2 && last_deleted == &values[1]);
    MPI_Comm_free_keyval(&key);
    CHECK_EQUAL(key, MPI_KEYVAL_INVALID);
}

static void only_a_duplicate_copies_values_and_as_their_keys_say(void) {
    int keys[] = {new_key(MPI_COMM_NULL_COPY_FN), new_key(MPI_COMM_DUP_FN), new_key(copy_next)};
    MPI_Comm original, copy, split;
    MPI_Comm_dup(WORLD, &original);
    for (int index = 0; index < 3; index++) MPI_Comm_set_attr(original, keys[index], values);
    MPI_Comm_dup(original, &copy);
    MPI_Comm_split(original, 0, 0, &split);
    CHECK(!lookup(copy, keys[0]) && !lookup(split, keys[1]));
    CHECK(lookup(copy, keys[1]) == &values[0] && lookup(copy, keys[2]) == &values[1]);

    /* A freed key still serves the values that use it. */
    for (int index = 0; index < 3; index++) MPI_Comm_free_keyval(&keys[index]);
    MPI_Comm_free(&split);
    MPI_Comm_free(&copy);
    CHECK_EQUAL(deletions, 2);
    MPI_Comm_free(&original);
    CHECK_EQUAL(deletions, 5);
}

static void a_failing_callback_fails_the_call(void) {
    int key = new_key(copy_next);
    MPI_Comm original, copy;
    MPI_Comm_dup(WORLD, &original);
    MPI_Comm_set_errhandler(original, MPI_ERRORS_RETURN);
    MPI_Comm_set_attr(original, key, values);
    verdict = MPI_ERR_OTHER;
    CHECK(MPI_Comm_dup(original, &copy) != MPI_SUCCESS);
    CHECK(MPI_Comm_delete_attr(original, key) != MPI_SUCCESS);
    verdict = MPI_SUCCESS;
    MPI_Comm_free(&original);
    MPI_Comm_free_keyval(&key);
}

static void the_world_has_the_predefined_values(void) {
    CHECK(*lookup(WORLD, MPI_TAG_UB) >= 32767);
    CHECK_EQUAL(*lookup(WORLD, MPI_IO), MPI_ANY_SOURCE);
    CHECK(*lookup(WORLD, MPI_WTIME_IS_GLOBAL) <= 1);
    CHECK(*lookup(WORLD, MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
}

static int count_type_deletion(MPI_Datatype type, int key, void *value, void *state) {
    CHECK(type != MPI_DATATYPE_NULL && key != MPI_KEYVAL_INVALID && value == values && !state);
    deletions++;
    return MPI_SUCCESS;
}

static void types_cache_values_too(void) {
    int key, *value;
    MPI_Datatype type, copy;
    deletions = 0;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_type_deletion, &key, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, key, values);
    MPI_Type_dup(type, &copy);
    MPI_Type_delete_attr(type, key);
    CHECK(!ASK(MPI_Type_get_attr, type, key, &value));
    CHECK(ASK(MPI_Type_get_attr, copy, key, &value) && value == values);
    MPI_Type_free(&type);
    MPI_Type_free(&copy);
    CHECK_EQUAL(deletions, 2);
    MPI_Type_free_keyval(&key);
}

/* Libraries use this hook to clean up, so MPI must still work inside it. */
static int at_finalize(MPI_Comm comm, int key, void *value, void *state) {
    CHECK(comm == MPI_COMM_SELF && key != MPI_KEYVAL_INVALID && !state);
    CHECK(value == &values[--extra]);
    int finalized;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    MPI_Barrier(WORLD);
    return MPI_SUCCESS;
}

static void check_hooks_ran(void) {
    if (extra == 0) return;
    fprintf(stderr, "MPI_Finalize left %d values on MPI_COMM_SELF\n", extra);
    _Exit(1);
}

static void finalize_first_deletes_the_values_of_self_newest_first(void) {
    for (int key; extra < COUNT(values); extra++) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, &values[extra]);
    }
    atexit(check_hooks_ran);
}

static void null_handles_have_names(void) {
    char name[MPI_MAX_OBJECT_NAME];
    CHECK(ASK(MPI_Comm_get_name, MPI_COMM_NULL, name) == 13 && !strcmp(name, "MPI_COMM_NULL"));
    CHECK(ASK(MPI_Type_get_name, MPI_DATATYPE_NULL, name) && !strcmp(name, "MPI_DATATYPE_NULL"));
    CHECK(ASK(MPI_Win_get_name, MPI_WIN_NULL, name) && !strcmp(name, "MPI_WIN_NULL"));
}

CASES(CASE(null_handles_have_names),
      CASE(a_value_is_deleted_when_replaced_or_removed),
      CASE(only_a_duplicate_copies_values_and_as_their_keys_say),
      CASE(a_failing_callback_fails_the_call),
      CASE(the_world_has_the_predefined_values),
      CASE(types_cache_values_too),
      CASE(finalize_first_deletes_the_values_of_self_newest_first))
