/* Graph topologies, and the collectives among neighbours in every topology and form. */
#include "forms.h"

enum { MOST = 16, UNTOUCHED = -1 };

/* What a rank should receive: for each block, its sender and which of the sender's blocks it is. */
typedef struct {
    int indegree, outdegree, sources[MOST], blocks[MOST];
} Expected;

static void check_and_clear(int *in, Expected expected, int is_reversed, int has_own_blocks) {
    for (int block = 0; block < expected.indegree; block++) {
        int source = expected.sources[block], sent = has_own_blocks ? expected.blocks[block] : 0;
        int *place = &in[is_reversed ? MOST - 1 - block : block];
        CHECK_EQUAL(*place, source == MPI_PROC_NULL ? UNTOUCHED : 100 * source + sent);
        *place = UNTOUCHED;
    }
    for (int block = 0; block < MOST; block++) CHECK_EQUAL(in[block], UNTOUCHED);
}

/* Runs on a duplicate, which must have kept the topology. */
static void exchange_and_free(MPI_Comm original, Expected expected) {
    MPI_Comm comm;
    MPI_Comm_dup(original, &comm);
    MPI_Comm_free(&original);
    int out[MOST], in[MOST], ones[MOST], order[MOST], reverse[MOST];
    MPI_Aint order_bytes[MOST], reverse_bytes[MOST];
    MPI_Datatype types[MOST];
    for (int block = 0; block < MOST; block++) {
        out[block] = 100 * rank + block, in[block] = UNTOUCHED;
        ones[block] = 1, order[block] = block, reverse[block] = MOST - 1 - block;
        order_bytes[block] = block * sizeof(int), reverse_bytes[block] = reverse[block] * sizeof(int);
        types[block] = MPI_INT;
    }
    const int *data = expected.outdegree ? out : NULL;
    for (int form = 0; form < FORMS; form++) {
        IN_FORM(form, Neighbor_allgather, Ineighbor_allgather, data, 1, MPI_INT, in, 1, MPI_INT, comm);
        check_and_clear(in, expected, 0, 0);
        IN_FORM(form, Neighbor_allgatherv, Ineighbor_allgatherv, data, 1, MPI_INT, in, ones, reverse,
                MPI_INT, comm);
        check_and_clear(in, expected, 1, 0);
        IN_FORM(form, Neighbor_alltoall, Ineighbor_alltoall, data, 1, MPI_INT, in, 1, MPI_INT, comm);
        check_and_clear(in, expected, 0, 1);
        IN_FORM(form, Neighbor_alltoallv, Ineighbor_alltoallv, data, ones, order, MPI_INT, in, ones,
                reverse, MPI_INT, comm);
        check_and_clear(in, expected, 1, 1);
        IN_FORM(form, Neighbor_alltoallw, Ineighbor_alltoallw, data, ones, order_bytes, types, in, ones,
                reverse_bytes, types, comm);
        check_and_clear(in, expected, 1, 1);
    }
    MPI_Comm_free(&comm);
}

/* With few ranks the periodic dimensions have lengths 1 and 2, where both neighbours are one rank. */
static void what_goes_down_a_grid_arrives_from_above(void) {
    int lengths[3] = {0, 0, 0};
    MPI_Dims_create(ranks, 3, lengths);
    for (int wraps = 0; wraps < 8; wraps++) {
        TRYING("periods %d", wraps);
        MPI_Comm grid;
        MPI_Cart_create(WORLD, 3, lengths, (int[]){wraps & 1, wraps & 2, wraps & 4}, 0, &grid);
        Expected expected = {6, 6, {0}, {1, 0, 3, 2, 5, 4}};
        for (int axis = 0; axis < 3; axis++) {
            MPI_Cart_shift(grid, axis, 1, &expected.sources[2 * axis], &expected.sources[2 * axis + 1]);
        }
        exchange_and_free(grid, expected);
    }
}

/* Every rank but the last of several has two loops, and two edges to its mirror image. */
static void a_graph_keeps_repeated_edges_in_order(void) {
    int nodes = ranks > 1 ? ranks - 1 : 1, ends[MOST], edges[4 * MOST], found[2][4 * MOST];
    for (int node = 0; node < nodes; node++) {
        ends[node] = 4 * (node + 1);
        for (int edge = 0; edge < 4; edge++) edges[4 * node + edge] = edge % 2 ? node : nodes - 1 - node;
    }
    MPI_Comm graph;
    MPI_Graph_create(WORLD, nodes, ends, edges, 1, &graph);
    CHECK_EQUAL(ASK(MPI_Graph_map, WORLD, nodes, ends, edges), rank < nodes ? rank : MPI_UNDEFINED);
    CHECK_EQUAL(graph == MPI_COMM_NULL, rank >= nodes);
    if (rank >= nodes) return;
    CHECK_EQUAL(ASK(MPI_Topo_test, graph), MPI_GRAPH);
    CHECK_EQUAL(ASK(MPI_Graphdims_get, graph, &found[0][0]), 4 * nodes);
    CHECK_EQUAL(found[0][0], nodes);
    MPI_Graph_get(graph, MOST, 4 * MOST, found[0], found[1]);
    CHECK(!memcmp(found[0], ends, nodes * sizeof(int)) && !memcmp(found[1], edges, 4 * nodes * sizeof(int)));
    CHECK_EQUAL(ASK(MPI_Graph_neighbors_count, graph, nodes - 1), 4);
    Expected expected = {4, 4, {0}, {0, 1, 2, 3}};
    MPI_Graph_neighbors(graph, rank, 4, expected.sources);
    CHECK_INTS(expected.sources, nodes - 1 - rank, rank, nodes - 1 - rank, rank);
    exchange_and_free(graph, expected);
}

/* A line with two edges from each rank to the next, so that the ends have none one way. */
static void check_line(MPI_Comm line, int is_weighted) {
    Expected expected = {0, 0, {0}, {0, 1}};
    int destinations[2], weights[2][2] = {{UNTOUCHED, UNTOUCHED}, {UNTOUCHED, UNTOUCHED}};
    CHECK_EQUAL(ASK(MPI_Topo_test, line), MPI_DIST_GRAPH);
    CHECK_EQUAL(ASK(MPI_Dist_graph_neighbors_count, line, &expected.indegree, &expected.outdegree),
                is_weighted);
    CHECK(expected.indegree == 2 * (rank > 0) && expected.outdegree == 2 * (rank < ranks - 1));
    MPI_Dist_graph_neighbors(line, 2, expected.sources, MPI_UNWEIGHTED, 0, NULL, MPI_WEIGHTS_EMPTY);
    MPI_Dist_graph_neighbors(line, 2, expected.sources, weights[0], 2, destinations, weights[1]);
    if (expected.indegree) CHECK_INTS(expected.sources, previous, previous);
    if (expected.outdegree) CHECK_INTS(destinations, next, next);
    if (expected.indegree && is_weighted) CHECK_INTS(weights[0], previous, 7);
    if (expected.outdegree) CHECK_INTS(weights[1], is_weighted ? rank : UNTOUCHED);
    exchange_and_free(line, expected);
}

static const int *weights_for(int is_weighted, int edges, const int *weights) {
    return !is_weighted ? MPI_UNWEIGHTED : edges ? weights : MPI_WEIGHTS_EMPTY;
}

static void each_rank_may_give_its_own_edges(void) {
    int indegree = 2 * (rank > 0), outdegree = 2 * (rank < ranks - 1);
    for (int is_weighted = 0; is_weighted < 2; is_weighted++) {
        MPI_Comm line;
        MPI_Dist_graph_create_adjacent(
            WORLD, indegree, (int[]){previous, previous},
            weights_for(is_weighted, indegree, (int[]){previous, 7}), outdegree, (int[]){next, next},
            weights_for(is_weighted, outdegree, (int[]){rank, 7}), MPI_INFO_NULL, 0, &line);
        check_line(line, is_weighted);
    }
}

static void a_rank_may_give_the_edges_of_others(void) {
    int source = ranks - 1 - rank, count = source < ranks - 1;
    for (int is_weighted = 0; is_weighted < 2; is_weighted++) {
        MPI_Comm line;
        MPI_Dist_graph_create(WORLD, count, &source, (int[]){2}, (int[]){source + 1, source + 1},
                              weights_for(is_weighted, count, (int[]){source, 7}), MPI_INFO_NULL, 1, &line);
        check_line(line, is_weighted);
    }
}

static void bad_graphs_and_missing_topologies_are_refused(void) {
    MPI_Comm comm, made;
    int zero = 0, one = 1, minus = -1;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Neighbor_allgather(&one, 1, MPI_INT, &zero, 1, MPI_INT, comm), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Graph_neighbors_count(comm, 0, &one), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Dist_graph_neighbors_count(comm, &one, &one, &one), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Graph_create(comm, 1, &one, &one, 0, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Graph_create(comm, ranks + 1, (int[MOST + 1]){0}, NULL, 0, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dist_graph_create(comm, 1, &zero, &one, &ranks, &one, MPI_INFO_NULL, 0, &made),
                MPI_ERR_RANK);
    CHECK_CLASS(MPI_Dist_graph_create(comm, 1, &zero, &one, &zero, &minus, MPI_INFO_NULL, 0, &made),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dist_graph_create(comm, 1, &zero, &one, &zero, weights_for(1, 0, NULL), MPI_INFO_NULL,
                                      0, &made),
                MPI_ERR_ARG);
    CHECK(made == MPI_COMM_NULL);
    MPI_Comm_free(&comm);
}

CASES(CASE(what_goes_down_a_grid_arrives_from_above), CASE(a_graph_keeps_repeated_edges_in_order),
      CASE(each_rank_may_give_its_own_edges), CASE(a_rank_may_give_the_edges_of_others),
      CASE(bad_graphs_and_missing_topologies_are_refused))
