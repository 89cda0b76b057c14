/* Derived types on either side of a message, and packing. */
#include <stddef.h>

#include "shapes.h"

static void any_layout_is_received_into_any_other(void) {
    for (int length = 2; length < 1000000; length = length * 6 + 2) {
        for (int turn = 0; turn < SHAPES * SHAPES * 2; turn++) {
            const Shape *from = shape(turn % SHAPES), *to = shape(turn / SHAPES % SHAPES);
            int receive_first = turn < SHAPES * SHAPES;
            TRYING("%d ints, %s to %s, receive first %d", length, from->name, to->name,
                   receive_first);
            Array out = filled_array(from, length, rank), in = new_array(to, length + 6);
            MPI_Request send, receive;
            MPI_Status status;
            if (receive_first) MPI_Irecv(in.data, in.count, in.type, previous, 0, WORLD, &receive);
            MPI_Isend(out.data, out.count, out.type, next, 0, WORLD, &send);
            if (!receive_first) {
                MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
                MPI_Irecv(in.data, in.count, in.type, previous, 0, WORLD, &receive);
            }
            MPI_Wait(&receive, &status);
            MPI_Wait(&send, MPI_STATUS_IGNORE);
            CHECK_STATUS(status, previous, 0, in.type, length / to->width);

            Array expected = new_array(to, length + 6);
            put(expected, 0, length, previous);
            CHECK_AND_FREE(in, expected);
            CHECK_AND_FREE(out, filled_array(from, length, rank));
        }
    }
}

static void a_matrix_is_transposed_in_flight_by_types_already_freed(void) {
    enum { ROWS = 301, COLUMNS = 199 };
    static double out[ROWS][COLUMNS], in[COLUMNS][ROWS];
    for (int at = 0; at < ROWS * COLUMNS; at++) out[at / COLUMNS][at % COLUMNS] = at + previous;
    MPI_Datatype column, narrow, row;
    MPI_Type_vector(ROWS, 1, COLUMNS, MPI_DOUBLE, &column);
    MPI_Type_create_resized(column, 0, sizeof(double), &narrow);
    MPI_Type_contiguous(ROWS, MPI_DOUBLE, &row);
    MPI_Type_free(&column);
    MPI_Type_commit(&narrow);
    MPI_Type_commit(&row);

    MPI_Request send, receive;
    MPI_Isend(out, COLUMNS, narrow, previous, 0, WORLD, &send);
    MPI_Recv_init(in, COLUMNS, row, next, 0, WORLD, &receive);
    MPI_Type_free(&narrow);
    MPI_Type_free(&row);
    CHECK(row == MPI_DATATYPE_NULL);
    MPI_Start(&receive);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Request_free(&receive);
    for (int at = 0; at < ROWS * COLUMNS; at++) CHECK(in[at % COLUMNS][at / COLUMNS] == at + rank);
}

typedef struct {
    char kind;
    double position[3];
    int not_sent;
    short charge;
} Particle;

static MPI_Datatype particle_type(void) {
    MPI_Aint offsets[] = {offsetof(Particle, kind), offsetof(Particle, position),
                          offsetof(Particle, charge)};
    MPI_Datatype type, types[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Type_create_struct(3, (int[]){1, 3, 1}, offsets, types, &type);
    return committed(type);
}

/* An element packs into 27 bytes, so the pieces of a long message cut it everywhere. */
static void an_array_of_structs_is_replaced_member_by_member(void) {
    enum { PARTICLES = 30000 };
    static Particle all[PARTICLES];
    for (int at = 0; at < PARTICLES; at++) {
        all[at] = (Particle){at % 100, {at, rank, -at}, rank, at};
    }
    MPI_Datatype type = particle_type();
    MPI_Sendrecv_replace(all, PARTICLES, type, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int at = 0; at < PARTICLES; at++) {
        CHECK(all[at].kind == at % 100 && all[at].charge == at && all[at].not_sent == rank);
        CHECK(all[at].position[1] == previous && all[at].position[2] == -at);
    }
    MPI_Type_free(&type);
}

static void a_short_message_fills_part_of_an_element(void) {
    int out[5] = {1, 2, 3, 4, 5}, in[8] = {0};
    MPI_Datatype type;
    MPI_Status status;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(out, 3, MPI_INT, next, 0, in, 2, type, previous, 0, WORLD, &status);
    CHECK_INTS(in, 1, 0, 2, 3, 0, 0);
    CHECK_EQUAL(ASK(MPI_Get_count, &status, type), MPI_UNDEFINED);
    CHECK_EQUAL(ASK(MPI_Get_elements, &status, type), 3);
    MPI_Status_set_elements(&status, type, 8);
    CHECK_EQUAL(ASK(MPI_Get_count, &status, type), 4);
    MPI_Type_free(&type);
}

static void absolute_addresses_work_from_the_bottom(void) {
    static int global;
    double local = rank;
    unsigned char *heap = allocate(100000);
    global = rank;
    fill(heap, 100000, rank);
    MPI_Aint addresses[3];
    MPI_Get_address(&global, &addresses[0]);
    MPI_Get_address(&local, &addresses[1]);
    MPI_Get_address(heap, &addresses[2]);
    MPI_Datatype scattered, single, types[] = {MPI_INT, MPI_DOUBLE, MPI_BYTE};
    MPI_Type_create_struct(3, (int[]){1, 1, 100000}, addresses, types, &scattered);
    MPI_Type_commit(&scattered);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, scattered, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(global == previous && local == previous && filled(heap, 100000, previous) == 100000);

    MPI_Type_create_hindexed_block(1, 1, addresses, MPI_INT, &single);
    MPI_Type_commit(&single);
    MPI_Bcast(MPI_BOTTOM, 1, single, 0, WORLD);
    CHECK_EQUAL(global, ranks - 1);
    MPI_Type_free(&scattered);
    MPI_Type_free(&single);
    free(heap);
}

static void packed_data_travels_and_unpacks_into_other_layouts(void) {
    enum { LENGTH = 5000 };
    Array out = filled_array(shape(SPACED), LENGTH, rank), in = new_array(shape(REVERSED), LENGTH);
    int room = ASK(MPI_Pack_size, 1, MPI_CHAR, WORLD) + ASK(MPI_Pack_size, LENGTH, out.type, WORLD);
    char *packed = allocate(room), letter = 'p';
    int written = 0, read = 0;
    MPI_Pack(&letter, 1, MPI_CHAR, packed, room, &written, WORLD);
    MPI_Pack(out.data, out.count, out.type, packed, room, &written, WORLD);
    MPI_Sendrecv_replace(packed, written, MPI_PACKED, next, 0, previous, 0, WORLD,
                         MPI_STATUS_IGNORE);
    letter = 0;
    MPI_Unpack(packed, written, &read, &letter, 1, MPI_CHAR, WORLD);
    MPI_Unpack(packed, written, &read, in.data, in.count, in.type, WORLD);
    CHECK(letter == 'p' && read == written);
    CHECK_AND_FREE(in, filled_array(in.shape, LENGTH, previous));

    /* A typed message may be received as packed data. */
    MPI_Sendrecv(out.data, out.count, out.type, next, 0, packed, room, MPI_PACKED, previous, 0,
                 WORLD, MPI_STATUS_IGNORE);
    read = 0;
    MPI_Unpack(packed, room, &read, out.data, out.count, out.type, WORLD);
    CHECK_AND_FREE(out, filled_array(out.shape, LENGTH, previous));
    free(packed);
}

CASES(CASE(any_layout_is_received_into_any_other),
      CASE(a_matrix_is_transposed_in_flight_by_types_already_freed),
      CASE(an_array_of_structs_is_replaced_member_by_member),
      CASE(a_short_message_fills_part_of_an_element),
      CASE(absolute_addresses_work_from_the_bottom),
      CASE(packed_data_travels_and_unpacks_into_other_layouts))
