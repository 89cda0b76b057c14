/* Pointers, modes, hints, atomic mode and representations. */
#include "files.h"
#include <stddef.h>
#include <sys/stat.h>
#include <unistd.h>

static void the_own_pointer_counts_elementary_types_of_the_view(void) {
    MPI_File file = fresh_file(MPI_INFO_NULL);
    MPI_Offset byte;
    int values[] = {rank, 10 + rank, 20 + rank}, got[3] = {0};
    view_in_turns(file, "native");
    OK(MPI_File_write_all(file, values, 3, MPI_INT, NO_STATUS));
    CHECK_EQUAL(offset_from(MPI_File_get_position, file), 3);
    CHECK_EQUAL(offset_from(MPI_File_get_size, file), 12 * ranks);
    OK(MPI_File_get_byte_offset(file, 2, &byte));
    CHECK_EQUAL(byte, 4 * (2 * ranks + rank));
    OK(MPI_File_seek(file, -1, MPI_SEEK_END));
    OK(MPI_File_seek(file, -1, MPI_SEEK_CUR));
    OK(MPI_File_read_at(file, 0, &got[0], 1, MPI_INT, NO_STATUS));
    OK(MPI_File_read(file, &got[1], 2, MPI_INT, NO_STATUS));
    CHECK_INTS(got, rank, 10 + rank, 20 + rank);
    view_in_turns(file, "native");
    CHECK_EQUAL(offset_from(MPI_File_get_position, file), 0);
    OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL);
    CHECK(access(PATH, F_OK) != 0);
}

static void shared_writes_never_overlap_and_keep_each_ranks_order(void) {
    enum { EACH = 50 };
    MPI_File file = fresh_file(MPI_INFO_NULL);
    for (int turn = 0; turn < EACH; turn++) {
        int record[] = {rank, turn};
        MPI_Request request = MPI_REQUEST_NULL;
        if (turn % 2) OK(MPI_File_iwrite_shared(file, record, 2, MPI_INT, &request));
        else OK(MPI_File_write_shared(file, record, 2, MPI_INT, NO_STATUS));
        OK(MPI_Wait(&request, NO_STATUS));
    }
    OK(MPI_File_sync(file));
    CHECK_EQUAL(offset_from(MPI_File_get_position_shared, file), 8 * EACH * ranks);
    int seen = 0, record[2];
    for (int index = 0; index < EACH * ranks; index++) {
        OK(MPI_File_read(file, record, 2, MPI_INT, NO_STATUS));
        if (record[0] == rank) CHECK_EQUAL(record[1], seen++);
    }
    CHECK_EQUAL(seen, EACH);
    OK(MPI_File_close(&file));
}

/* Rank 0, which keeps the pointer, makes no MPI call until the others have written. */
static void the_shared_pointer_moves_while_its_keeper_computes(void) {
    MPI_File file = fresh_file(MPI_INFO_NULL);
    struct stat facts = {0};
    if (rank > 0) OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, NO_STATUS));
    while (rank == 0 && facts.st_size < 4 * (ranks - 1)) CHECK_EQUAL(stat(PATH, &facts), 0);
    OK(MPI_File_close(&file));
}

static void ordered_accesses_go_by_rank(void) {
    char own[100], expected[5000] = "";
    for (int owner = 0; owner < ranks; owner++) memset(strchr(expected, 0), 'a' + owner, owner);
    MPI_File file = fresh_file(MPI_INFO_NULL);
    memset(own, 'a' + rank, rank);
    OK(MPI_File_write_ordered(file, own, rank, MPI_CHAR, NO_STATUS));
    check_contents(expected, strlen(expected));

    MPI_Status status;
    OK(MPI_File_seek_shared(file, -(MPI_Offset)strlen(expected), MPI_SEEK_CUR));
    OK(MPI_File_read_ordered_begin(file, own, 1, MPI_CHAR));
    OK(MPI_File_read_ordered_end(file, own, &status));
    CHECK_EQUAL(ASK(MPI_Get_count, &status, MPI_CHAR), expected[rank] != 0);
    if (expected[rank]) CHECK_EQUAL(own[0], expected[rank]);
    OK(MPI_File_close(&file));
}

static void appending_starts_at_the_end_and_a_sequential_view_at_the_pointer(void) {
    MPI_File file, first = fresh_file(MPI_INFO_NULL);
    OK(MPI_File_set_size(first, 3));
    int mode = MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL;
    OK(MPI_File_open(WORLD, "ufs:" PATH, mode, MPI_INFO_NULL, &file));
    CHECK_EQUAL(ASK(MPI_File_get_amode, file), mode);
    OK(MPI_File_write_ordered(file, "x", rank == 0, MPI_CHAR, NO_STATUS));
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, "y", rank == ranks - 1, MPI_CHAR, NO_STATUS));
    CHECK_CLASS(MPI_File_write_at(file, 0, "z", 1, MPI_CHAR, NO_STATUS), MPI_ERR_UNSUPPORTED_OPERATION);
    OK(MPI_File_close(&file));
    check_contents("\0\0\0xy", 5);

    OK(MPI_File_preallocate(first, 2));
    check_contents("\0\0\0xy", 5);
    OK(MPI_File_set_size(first, 4));
    OK(MPI_File_preallocate(first, 6));
    check_contents("\0\0\0x\0\0", 6);
    OK(MPI_File_close(&first));
}

/* Each write is many system calls, between which another rank's would fit. */
static void overlapping_accesses_in_atomic_mode_are_never_mixed(void) {
    enum { BLOCKS = 500 };
    int values[BLOCKS];
    MPI_Datatype alternate;
    MPI_Type_vector(BLOCKS, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    MPI_File file = fresh_file(MPI_INFO_NULL);
    OK(MPI_File_set_view(file, 0, MPI_INT, alternate, "native", MPI_INFO_NULL));
    OK(MPI_File_set_atomicity(file, 1));
    CHECK(ASK(MPI_File_get_atomicity, file));
    for (int turn = 0; turn < 30; turn++) {
        for (int index = 0; index < BLOCKS; index++) values[index] = 100 * turn + rank;
        OK((turn % 3 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, values, BLOCKS, MPI_INT, NO_STATUS));
        OK(MPI_File_read_at(file, 0, values, BLOCKS, MPI_INT, NO_STATUS));
        for (int index = 0; index < BLOCKS; index++) CHECK_EQUAL(values[index], values[0]);
    }
    OK(MPI_File_close(&file));
    MPI_Type_free(&alternate);
}

static void collective_writes_under_way_together_end_in_any_order(void) {
    enum { WRITES = 4, EACH = 40000 };
    int *values = allocate(4 * WRITES * EACH), *whole = allocate(4ul * ranks * WRITES * EACH);
    for (int index = 0; index < WRITES * EACH; index++) values[index] = index * ranks + rank;
    for (int index = 0; index < ranks * WRITES * EACH; index++) whole[index] = index;
    MPI_Request requests[WRITES];
    MPI_File file = fresh_file(MPI_INFO_NULL);
    view_in_turns(file, "native");
    /* Starting one must not wait for the other ranks. */
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, NO_STATUS);
    for (int turn = 0; turn < WRITES; turn++) {
        OK(MPI_File_iwrite_all(file, values + turn * EACH, EACH, MPI_INT, &requests[turn]));
    }
    if (next > 0) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
    for (int turn = 0; turn < WRITES; turn++) OK(MPI_Wait(&requests[(turn + rank) % WRITES], NO_STATUS));
    check_contents(whole, 4ul * ranks * WRITES * EACH);
    OK(MPI_File_close(&file));
    free(values);
    free(whole);
}

static void hints_are_reported_and_unknown_ones_ignored(void) {
    char value[MPI_MAX_INFO_VAL + 1];
    struct stat facts;
    MPI_Info info = hint("file_perm", "0600"), used;
    MPI_Info_set(info, "cb_buffer_size", "65536");
    MPI_Info_set(info, "cb_nodes", "many");
    MPI_Info_set(info, "colour", "red");
    MPI_File file = fresh_file(info);
    CHECK_EQUAL(stat(PATH, &facts), 0);
    CHECK_EQUAL(facts.st_mode & 0777, 0600);
    OK(MPI_File_get_info(file, &used));
    CHECK(ASK(MPI_Info_get, used, "cb_buffer_size", MPI_MAX_INFO_VAL, value) && atoi(value) == 65536);
    CHECK(ASK(MPI_Info_get, used, "cb_nodes", MPI_MAX_INFO_VAL, value) && atoi(value) > 0);
    CHECK(!ASK(MPI_Info_get, used, "colour", MPI_MAX_INFO_VAL, value));
    OK(MPI_File_close(&file));
    MPI_Info_free(&info);
    MPI_Info_free(&used);
}

static void external32_has_the_standards_exact_bytes(void) {
    struct Record {
        char letter;
        short small;
        long wide;
        long long widest;
        float single;
        double twice;
        long double quadruple;
    } record = {'m', -2, -0x01020304, 0x0102030405060708, 1.5f, -2.25, 3.0L}, got;
    const char expected[] = "m" "\xff\xfe" "\xfe\xfd\xfc\xfc" "\1\2\3\4\5\6\7\10" "\x3f\xc0\0\0"
                            "\xc0\x02\0\0\0\0\0\0" "\x40\0\x80\0\0\0\0\0\0\0\0\0\0\0\0\0";
#define AT(field) offsetof(struct Record, field)
    MPI_Aint places[] = {AT(letter), AT(small), AT(wide), AT(widest), AT(single), AT(twice), AT(quadruple)};
    MPI_Datatype type, types[] = {MPI_CHAR,  MPI_SHORT,  MPI_LONG,       MPI_LONG_LONG,
                                  MPI_FLOAT, MPI_DOUBLE, MPI_LONG_DOUBLE};
    MPI_Type_create_struct(COUNT(types), (int[]){1, 1, 1, 1, 1, 1, 1}, places, types, &type);
    MPI_Type_commit(&type);
    MPI_File file = fresh_file(MPI_INFO_NULL);
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL));
    OK(MPI_File_write_all(file, &record, rank == 0, type, NO_STATUS));
    check_contents(expected, sizeof expected - 1);
    OK(MPI_File_read_at(file, 0, &got, 1, type, NO_STATUS));
    CHECK(got.letter == 'm' && got.small == -2 && got.wide == record.wide && got.widest == record.widest);
    CHECK(got.single == 1.5f && got.twice == -2.25 && got.quadruple == 3.0L);

    /* A long takes 4 bytes, and a stride that counts longs shrinks with it. */
    MPI_Aint extent;
    MPI_Type_free(&type);
    MPI_Type_vector(2, 1, 2, MPI_LONG, &type);
    MPI_Type_commit(&type);
    OK(MPI_File_get_type_extent(file, type, &extent));
    CHECK_EQUAL(extent, 12);
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_set_view(file, 1, MPI_LONG, type, "external32", MPI_INFO_NULL));
    OK(MPI_File_write_all(file, (long[]){1, 2, 3}, rank == 0 ? 3 : 0, MPI_LONG, NO_STATUS));
    check_contents("\0" "\0\0\0\1" "\0\0\0\0" "\0\0\0\2" "\0\0\0\3", 17);
    OK(MPI_File_close(&file));
    MPI_Type_free(&type);
}

/* A representation that stores an int as one letter. */
static int from_letters(void *values, MPI_Datatype type, int count, void *file, MPI_Offset first, void *state) {
    CHECK_EQUAL(type, MPI_INT);
    for (int index = 0; index < count; index++) {
        ((int *)values)[first + index] = ((char *)file)[index] - *(char *)state;
    }
    return MPI_SUCCESS;
}

static int to_letters(void *values, MPI_Datatype type, int count, void *file, MPI_Offset first, void *state) {
    CHECK_EQUAL(type, MPI_INT);
    for (int index = 0; index < count; index++) {
        int value = ((int *)values)[first + index];
        if (value < 0) return MPI_ERR_OTHER;
        ((char *)file)[index] = *(char *)state + value;
    }
    return MPI_SUCCESS;
}

static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *state) {
    (void)type, (void)state;
    *extent = 1;
    return MPI_SUCCESS;
}

static void a_registered_representation_converts_both_ways(void) {
    OK(MPI_Register_datarep("letters", from_letters, to_letters, one_byte, "a"));
    CHECK_CLASS(MPI_Register_datarep("letters", from_letters, to_letters, one_byte, "a"), MPI_ERR_DUP_DATAREP);
    MPI_File file = fresh_file(MPI_INFO_NULL);
    int got = -1, negative_on_the_last = ranks - 2 - rank;
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "letters", MPI_INFO_NULL));
    OK(MPI_File_write_at_all(file, rank, &rank, 1, MPI_INT, NO_STATUS));
    check_contents("abcdefghijklmnopqrstuvwxyz", ranks);
    OK(MPI_File_read_at(file, next, &got, 1, MPI_INT, NO_STATUS));
    CHECK_EQUAL(got, next);
    CHECK_CLASS(MPI_File_write_at_all(file, rank, &negative_on_the_last, 1, MPI_INT, NO_STATUS), MPI_ERR_CONVERSION);
    OK(MPI_File_close(&file));
}

static void offsets_may_pass_four_gibibytes(void) {
    int values[] = {rank, rank + 100}, got[2];
    MPI_Offset far = 5LL << 28;
    MPI_File file = fresh_file(MPI_INFO_NULL);
    view_in_turns(file, "native");
    OK(MPI_File_write_at_all(file, far, values, 2, MPI_INT, NO_STATUS));
    CHECK_EQUAL(offset_from(MPI_File_get_size, file), 4 * ranks * (far + 2));
    OK(MPI_File_read_at_all(file, far, got, 2, MPI_INT, NO_STATUS));
    CHECK_INTS(got, rank, rank + 100);
    OK(MPI_File_close(&file));
}

static void a_collective_write_keeps_the_hints_of_its_start(void) {
    enum { VALUES = 4000 };
    static int values[VALUES], found[VALUES];
    MPI_File file = fresh_file(MPI_INFO_NULL);
    view_in_turns(file, "native");
    for (int round = 0; round < 12; round++) {
        MPI_Request request;
        MPI_Info info = hint("romio_cb_write", round % 2 ? "enable" : "disable");
        fill((unsigned char *)values, sizeof values, round + 100 * rank);
        OK(MPI_File_iwrite_at_all(file, 0, values, VALUES, MPI_INT, &request));
        OK(MPI_File_set_info(file, info));
        OK(MPI_Wait(&request, NO_STATUS));
        OK(MPI_File_read_at(file, 0, found, VALUES, MPI_INT, NO_STATUS));
        CHECK(!memcmp(found, values, sizeof values));
        MPI_Info_free(&info);
    }
    OK(MPI_File_close(&file));
}

CASES(CASE(a_collective_write_keeps_the_hints_of_its_start),
      CASE(the_own_pointer_counts_elementary_types_of_the_view),
      CASE(shared_writes_never_overlap_and_keep_each_ranks_order),
      CASE(the_shared_pointer_moves_while_its_keeper_computes), CASE(ordered_accesses_go_by_rank),
      CASE(appending_starts_at_the_end_and_a_sequential_view_at_the_pointer),
      CASE(overlapping_accesses_in_atomic_mode_are_never_mixed),
      CASE(collective_writes_under_way_together_end_in_any_order),
      CASE(hints_are_reported_and_unknown_ones_ignored), CASE(external32_has_the_standards_exact_bytes),
      CASE(a_registered_representation_converts_both_ways), CASE(offsets_may_pass_four_gibibytes))
