/* Random views, hints, representations and forms of access, checked against an array that stands for
 * the file. All ranks draw the same numbers, so each knows what all write. */
#include "files.h"
#include <arpa/inet.h>

enum { SEEDS = 120, MOST_BLOCKS = 40, UNTOUCHED = -7 };
enum Form { AT, OWN, AT_STARTED, AT_ALL, OWN_ALL, AT_ALL_STARTED, OWN_ALL_STARTED, AT_SPLIT, FORMS };

static unsigned seed, draws;

static int below(int limit) { return pattern(pattern(seed, 0), draws++) / 7 % limit; }

/* A tile of the file, cut into blocks that each belong to a rank or to none. Lengths count ints. */
static struct {
    int displacement, blocks, length, lengths[MOST_BLOCKS], owners[MOST_BLOCKS];
} tile;

static void draw_tile(void) {
    int longest = (int[]){1, 5, 60, 1500}[below(4)];
    tile.displacement = below(3000), tile.blocks = 1 + below(MOST_BLOCKS), tile.length = 0;
    int owners = ranks + below(2);
    for (int block = 0; block < tile.blocks; block++) {
        tile.length += tile.lengths[block] = 1 + below(longest);
        tile.owners[block] = below(owners);
    }
}

/* Lists the first `count` ints of the file that a rank sees, unless it sees none. */
static int places_of(int owner, int count, int *places) {
    int found = 0, at = tile.displacement;
    for (int block = 0; found < count && (found || block < tile.blocks); block++) {
        int is_owned = tile.owners[block % tile.blocks] == owner;
        for (int left = tile.lengths[block % tile.blocks]; left; left--, at++) {
            if (is_owned && found < count) places[found++] = at;
        }
    }
    return found;
}

static void set_view(MPI_File file, int is_external) {
    int count = 0, lengths[MOST_BLOCKS], starts[MOST_BLOCKS];
    for (int block = 0, at = 0; block < tile.blocks; at += tile.lengths[block++]) {
        if (tile.owners[block] == rank) lengths[count] = tile.lengths[block], starts[count++] = at;
    }
    MPI_Datatype blocks, padded;
    MPI_Type_indexed(count, lengths, starts, MPI_INT, &blocks);
    MPI_Type_create_resized(blocks, 0, 4 * tile.length, &padded);
    MPI_Type_commit(&padded);

    const char *switches[] = {"automatic", "enable", "disable"};
    MPI_Info info = hint("cb_buffer_size", (char *[]){"4096", "10000", "16777216"}[below(3)]);
    MPI_Info_set(info, "cb_nodes", (char *[]){"1", "2", "9"}[below(3)]);
    MPI_Info_set(info, "romio_cb_write", switches[below(3)]);
    MPI_Info_set(info, "romio_cb_read", switches[below(3)]);
    MPI_Info_set(info, "romio_ds_read", switches[below(3)]);
    const char *representation = is_external ? "external32" : "native";
    OK(MPI_File_set_view(file, 4 * tile.displacement, MPI_INT, padded, representation, info));
    MPI_Info_free(&info);
    MPI_Type_free(&blocks);
    MPI_Type_free(&padded);
}

#define EITHER(write, read, ...) OK(is_write ? write(file, __VA_ARGS__) : read(file, __VA_ARGS__))

/* Moves `count` ints that lie `stride` apart in memory, and returns how many moved. */
static int move(MPI_File file, int is_write, int offset, int *memory, int count, int stride) {
    MPI_Datatype type;
    MPI_Status status;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Type_create_resized(MPI_INT, 0, 4 * stride, &type);
    MPI_Type_commit(&type);
    OK(MPI_File_seek(file, offset, MPI_SEEK_SET));
    switch (below(FORMS)) {
    case AT:
        EITHER(MPI_File_write_at, MPI_File_read_at, offset, memory, count, type, &status);
        break;
    case OWN:
        EITHER(MPI_File_write, MPI_File_read, memory, count, type, &status);
        break;
    case AT_STARTED:
        EITHER(MPI_File_iwrite_at, MPI_File_iread_at, offset, memory, count, type, &request);
        break;
    case AT_ALL:
        EITHER(MPI_File_write_at_all, MPI_File_read_at_all, offset, memory, count, type, &status);
        break;
    case OWN_ALL:
        EITHER(MPI_File_write_all, MPI_File_read_all, memory, count, type, &status);
        break;
    case AT_ALL_STARTED:
        EITHER(MPI_File_iwrite_at_all, MPI_File_iread_at_all, offset, memory, count, type, &request);
        break;
    case OWN_ALL_STARTED:
        EITHER(MPI_File_iwrite_all, MPI_File_iread_all, memory, count, type, &request);
        break;
    default:
        EITHER(MPI_File_write_at_all_begin, MPI_File_read_at_all_begin, offset, memory, count, type);
        EITHER(MPI_File_write_at_all_end, MPI_File_read_at_all_end, memory, &status);
    }
    MPI_Type_free(&type);
    if (request != MPI_REQUEST_NULL) OK(MPI_Wait(&request, &status));
    return ASK(MPI_Get_count, &status, MPI_INT);
}

/* The file's ints, as they are stored. */
static int *model, model_length;

static void store(int place, int value) {
    if (place >= model_length) {
        int *longer = realloc(model, 4 * (place + 1));
        CHECK(longer);
        model = longer;
        memset(model + model_length, 0, 4 * (place + 1 - model_length));
        model_length = place + 1;
    }
    model[place] = value;
}

static void one_access(MPI_File file, int is_write) {
    int is_external = below(3) == 0, stride = 1 + below(2), most = 1 + (below(4) ? 3000 : 30);
    draw_tile();
    set_view(file, is_external);
    int own_offset = 0, own_count = 0, *places = allocate(4 * 2 * most);
    int *memory = allocate(4 * stride * most);
    for (int index = 0; index < stride * most; index++) memory[index] = UNTOUCHED;
    for (int owner = 0; owner < ranks; owner++) {
        int offset = below(most), count = below(5) ? below(most) : 0;
        if (!places_of(owner, offset + count, places)) count = 0;
        if (owner == rank) own_offset = offset, own_count = count;
        for (int index = 0; is_write && index < count; index++) {
            int value = pattern(draws, index);
            store(places[offset + index], is_external ? (int)htonl(value) : value);
            if (owner == rank) memory[stride * index] = value;
        }
    }
    int moved = move(file, is_write, own_offset, memory, own_count, stride), within = 0;
    places_of(rank, own_offset + own_count, places);
    while (within < own_count && places[own_offset + within] < model_length) within++;
    CHECK_EQUAL(moved, within);
    for (int index = 0; !is_write && index < stride * most; index++) {
        int is_read = index % stride == 0 && index / stride < within;
        int stored = is_read ? model[places[own_offset + index / stride]] : 0;
        CHECK_EQUAL(memory[index], !is_read ? UNTOUCHED : is_external ? (int)ntohl(stored) : stored);
    }
    if (is_write) check_contents(model, 4 * model_length);
    free(places);
    free(memory);
}

/* The second write must spare the first one's bytes in its holes, and reads often pass the file's end. */
static void random_views_agree_with_a_plain_array(void) {
    for (seed = 0; seed < SEEDS; seed++) {
        MPI_File file = fresh_file(MPI_INFO_NULL);
        draws = model_length = 0;
        OK(MPI_File_set_atomicity(file, below(8) == 0));
        for (int step = 0; step < 4; step++) {
            TRYING("seed %u, step %d", seed, step);
            one_access(file, step < 2);
        }
        OK(MPI_File_close(&file));
    }
    free(model);
}

/* Several pieces of conversion, in which the ranks finish at different times. */
static void long_accesses_of_unequal_length_are_converted_whole(void) {
    enum { MOST = 1300000 };
    int count = rank ? 1000 : MOST, *values = allocate(4 * MOST), *whole = allocate(4ul * ranks * MOST);
    for (int index = 0; index < ranks * MOST; index++) {
        if (index % ranks == 0 || index / ranks < 1000) whole[index] = htonl(index);
    }
    for (int index = 0; index < count; index++) values[index] = index * ranks + rank;
    MPI_File file = fresh_file(MPI_INFO_NULL);
    view_in_turns(file, "external32");
    OK(MPI_File_write_at_all(file, 0, values, count, MPI_INT, NO_STATUS));
    check_contents(whole, 4 * (ranks * (MOST - 1) + 1));
    memset(values, 0, 4 * MOST);
    OK(MPI_File_read_at_all(file, 0, values, count, MPI_INT, NO_STATUS));
    for (int index = 0; index < count; index++) CHECK_EQUAL(values[index], index * ranks + rank);
    OK(MPI_File_close(&file));
    free(values);
    free(whole);
}

CASES(CASE(random_views_agree_with_a_plain_array),
      CASE(long_accesses_of_unequal_length_are_converted_whole))
