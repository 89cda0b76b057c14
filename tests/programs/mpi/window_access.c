/* Put, get and the atomic calls, on every kind of window and in every kind of epoch. */
#include "windows.h"
#include <sched.h>

/* Past the longest piece in which an operation travels. */
enum { LONG = 1100 * 1000 };

static int *values_of(unsigned seed, int count) {
    int *values = allocate(count * sizeof(int));
    for (int index = 0; index < count; index++) values[index] = pattern(seed, index) % 1000;
    return values;
}

static void check_values(const int *found, unsigned seed, int count) {
    for (int index = 0; index < count; index++) {
        CHECK_EQUAL(found[index], pattern(seed, index) % 1000);
    }
}

static MPI_Group group_of(int member) {
    MPI_Group all, one;
    MPI_Win_get_group(window, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

enum { FENCE, POST, LOCK, LOCK_ALL, MODES };

/* An epoch in which each rank reaches the next. */
static void begin(int mode) {
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    if (mode == LOCK || mode == LOCK_ALL) meet();
    if (mode == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
    if (mode == LOCK_ALL) MPI_Win_lock_all(0, window);
    if (mode == POST) {
        MPI_Group origin = group_of(previous), target = group_of(next);
        MPI_Win_post(origin, 0, window), MPI_Win_start(target, 0, window);
        MPI_Group_free(&origin), MPI_Group_free(&target);
    }
}

static void end(int mode) {
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    if (mode == POST) MPI_Win_complete(window), MPI_Win_wait(window);
    if (mode == LOCK) MPI_Win_unlock(next, window);
    if (mode == LOCK_ALL) MPI_Win_unlock_all(window);
    if (mode == LOCK || mode == LOCK_ALL) meet();
}

static void put_and_get_back(int mode, int count) {
    TRYING("%s, mode %d, %d ints", kind_names[kind], mode, count);
    int *sent = values_of(rank + 10 * mode, count), *back = allocate(count * sizeof(int));
    own[0] = own[count + 1] = -1;
    begin(mode), MPI_Put(sent, count, MPI_INT, next, at(next, 1), count, MPI_INT, window), end(mode);
    check_values(own + 1, previous + 10 * mode, count);
    CHECK(own[0] == -1 && own[count + 1] == -1);
    begin(mode), MPI_Get(back, count, MPI_INT, next, at(next, 1), count, MPI_INT, window), end(mode);
    CHECK(!memcmp(back, sent, count * sizeof(int)));
    free(sent), free(back);
}

static void what_is_put_arrives_and_can_be_got_in_every_kind_of_epoch(void) {
    WITH_EACH_WINDOW(LONG + 2) {
        for (int mode = 0; mode < MODES; mode++) {
            put_and_get_back(mode, 0), put_and_get_back(mode, 1), put_and_get_back(mode, 3000);
        }
        put_and_get_back(LOCK, LONG);
    }
}

static void the_two_sides_may_have_different_gaps(void) {
    enum { VALUES = 20000 };
    MPI_Datatype thirds, backwards;
    MPI_Type_vector(VALUES, 1, 3, MPI_INT, &thirds), MPI_Type_commit(&thirds);
    MPI_Type_vector(VALUES, 1, -2, MPI_INT, &backwards), MPI_Type_commit(&backwards);
    int *sent = values_of(rank, 3 * VALUES), *former = allocate(VALUES * sizeof(int));
    WITH_EACH_WINDOW(2 * VALUES) {
        MPI_Aint last = at(next, 2 * VALUES - 1);
        begin(LOCK);
        MPI_Put(sent, 1, thirds, next, last, 1, backwards, window);
        MPI_Win_flush(next, window);
        MPI_Accumulate(sent, 1, thirds, next, last, 1, backwards, MPI_SUM, window);
        MPI_Get_accumulate(sent, 1, thirds, former, VALUES, MPI_INT, next, last, 1, backwards,
                           MPI_SUM, window);
        end(LOCK);
        for (int index = 0; index < VALUES; index++) {
            CHECK_EQUAL(former[index], 2 * sent[3 * index]);
            CHECK_EQUAL(own[2 * (VALUES - index) - 1], 3 * (pattern(previous, 3 * index) % 1000));
            CHECK_EQUAL(own[2 * index], 0);
        }
    }
    MPI_Type_free(&thirds), MPI_Type_free(&backwards), free(sent), free(former);
}

static void requests_end_when_their_buffers_are_free(void) {
    enum { VALUES = 50000 };
    WITH_EACH_WINDOW(VALUES) {
        int *sent = values_of(rank, VALUES), *back = allocate(VALUES * sizeof(int));
        MPI_Request request;
        begin(LOCK_ALL);
        MPI_Rput(sent, VALUES, MPI_INT, next, at(next, 0), VALUES, MPI_INT, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        memset(sent, 0, VALUES * sizeof(int));
        MPI_Win_flush_all(window);
        MPI_Rget(back, VALUES, MPI_INT, next, at(next, 0), VALUES, MPI_INT, window, &request);
        int is_over = 0;
        UNTIL(is_over) MPI_Test(&request, &is_over, MPI_STATUS_IGNORE);
        check_values(back, rank, VALUES);
        MPI_Raccumulate(back, VALUES, MPI_INT, next, at(next, 0), VALUES, MPI_INT, MPI_BXOR, window,
                        &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Rget_accumulate(NULL, 0, MPI_INT, back, VALUES, MPI_INT, next, at(next, 0), VALUES,
                            MPI_INT, MPI_NO_OP, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(!memcmp(back, sent, VALUES * sizeof(int)));
        end(LOCK_ALL);
        free(sent), free(back);
    }
}

/* Far ranks are slower, so all go on until each has had its turns: near and far ones then overlap. */
static void atomic_calls_of_all_ranks_lose_nothing(void) {
    enum { TURNS = 100, ROW = 500, TICKETS = ROW, SWAPPED, FINISHED, INTS };
    int ones[ROW];
    for (int index = 0; index < ROW; index++) ones[index] = 1;
    WITH_EACH_WINDOW(INTS) {
        long long sums[2] = {0}, *turns = &sums[0], *tickets = &sums[1];
        int finished = 0, ticket, seen = 0;
        begin(LOCK_ALL);
        UNTIL(finished == ranks) {
            MPI_Accumulate(ones, ROW, MPI_INT, 0, at(0, 0), ROW, MPI_INT, MPI_SUM, window);
            MPI_Fetch_and_op(ones, &ticket, MPI_INT, 0, at(0, TICKETS), MPI_SUM, window);
            for (int expected = -1; seen != expected; MPI_Win_flush(0, window)) {
                static int raised, compared;
                compared = expected = seen, raised = seen + 1;
                MPI_Compare_and_swap(&raised, &compared, &seen, MPI_INT, 0, at(0, SWAPPED), window);
            }
            *tickets += ticket;
            MPI_Op op = ++*turns == TURNS ? MPI_SUM : MPI_NO_OP;
            MPI_Fetch_and_op(ones, &finished, MPI_INT, 0, at(0, FINISHED), op, window);
            MPI_Win_flush_local(0, window);
            /* A fast rank would otherwise win every swap. */
            if (*turns > TURNS) nanosleep(&(struct timespec){0, 20000}, NULL);
        }
        end(LOCK_ALL);
        MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_LONG_LONG, MPI_SUM, WORLD);
        CHECK_EQUAL(*tickets, *turns * (*turns - 1) / 2);
        for (int index = 0; rank == 0 && index <= SWAPPED; index++) CHECK_EQUAL(own[index], *turns);
    }
}

/* Each value is followed by another, which a carry or a wide store would change. */
#define CHECK_ATOMICS(type, datatype)                                                              \
    do {                                                                                           \
        const type minus_one = -1, two = 2, nine = 9;                                              \
        type found[7] = {0};                                                                       \
        MPI_Fetch_and_op(&minus_one, &found[5], datatype, next, at(next, 0), MPI_REPLACE, window); \
        MPI_Fetch_and_op(&two, &found[4], datatype, next, at(next, 0), MPI_SUM, window);           \
        MPI_Compare_and_swap(&nine, &two, &found[3], datatype, next, at(next, 0), window);         \
        MPI_Fetch_and_op(&two, &found[2], datatype, next, at(next, 0), MPI_MAX, window);           \
        MPI_Compare_and_swap(&nine, &two, &found[1], datatype, next, at(next, 0), window);         \
        MPI_Fetch_and_op(&nine, &found[0], datatype, next, at(next, 0), MPI_BXOR, window);         \
        MPI_Win_flush(next, window);                                                               \
        CHECK_INTS(found, 9, 2, 1, 1, -1, 0, 0);                                                   \
    } while (0)

static void atomic_calls_keep_their_order_and_to_their_integer(void) {
    WITH_EACH_WINDOW(3) {
        begin(LOCK);
        CHECK_ATOMICS(int16_t, MPI_INT16_T);
        CHECK_ATOMICS(int32_t, MPI_INT32_T);
        CHECK_ATOMICS(int64_t, MPI_INT64_T);
        CHECK_ATOMICS(long, MPI_LONG);
        end(LOCK);
        CHECK_INTS(own, 0, 0, 0);
    }
}

static void an_exclusive_lock_admits_one_rank_at_a_time(void) {
    enum { TURNS = 40 };
    WITH_EACH_WINDOW(2) {
        for (int turn = 0, pair[2]; turn < TURNS; turn++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            MPI_Get(pair, 2, MPI_INT, 0, at(0, 0), 2, MPI_INT, window);
            for (int index = 0; index < 2; index++) {
                MPI_Win_flush(0, window), sched_yield(), pair[index]++;
                MPI_Put(&pair[index], 1, MPI_INT, 0, at(0, index), 1, MPI_INT, window);
            }
            MPI_Win_unlock(0, window);
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
            MPI_Get(pair, 2, MPI_INT, 0, at(0, 0), 2, MPI_INT, window);
            MPI_Win_unlock(0, window);
            CHECK_EQUAL(pair[0], pair[1]);
        }
        meet();
        if (rank == 0) CHECK_INTS(own, TURNS * ranks, TURNS * ranks);
    }
}

static void a_target_that_makes_no_call_is_still_served(void) {
    enum { VALUES = 100000 };
    int *sent = values_of(7, VALUES), *back = allocate(VALUES * sizeof(int)), one = 1;
    WITH_EACH_WINDOW(VALUES + 1) {
        if (rank == 0) {
            UNTIL(__atomic_load_n(&own[VALUES], __ATOMIC_ACQUIRE) == 1) continue;
            check_values(own, 7, VALUES);
        } else if (rank == ranks - 1) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            MPI_Put(sent, VALUES, MPI_INT, 0, at(0, 0), VALUES, MPI_INT, window);
            MPI_Win_flush(0, window);
            MPI_Get(back, VALUES, MPI_INT, 0, at(0, 0), VALUES, MPI_INT, window);
            MPI_Win_flush(0, window);
            check_values(back, 7, VALUES);
            MPI_Put(&one, 1, MPI_INT, 0, at(0, VALUES), 1, MPI_INT, window);
            MPI_Win_unlock(0, window);
        }
    }
    free(sent), free(back);
}

/* A waiting target makes short copies itself, and the origin falls back on the kernel when it leaves. */
static void short_calls_are_whole_while_their_target_comes_and_goes(void) {
    enum { ROUNDS = 40, CALLS = 50, MOST = 14 };
    WITH_EACH_WINDOW(MOST + 1) {
        MPI_Win_lock_all(0, window);
        for (int round = 0; round < ROUNDS; round++) {
            for (int call = 0; rank == 0 && call < CALLS; call++) {
                int serial = round * CALLS + call, count = serial % MOST + 1, one = 1, former;
                int *sent = values_of(serial, count), back[MOST];
                MPI_Put(sent, count, MPI_INT, next, at(next, 1), count, MPI_INT, window);
                MPI_Win_flush(next, window);
                MPI_Get(back, count, MPI_INT, next, at(next, 1), count, MPI_INT, window);
                MPI_Fetch_and_op(&one, &former, MPI_INT, next, at(next, 0), MPI_SUM, window);
                MPI_Win_flush(next, window);
                check_values(back, serial, count);
                CHECK_EQUAL(former, serial);
                free(sent);
                if (call % 10 == 0) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
            }
            for (int word = 0; previous == 0 && word < CALLS / 10; word++) {
                MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
                MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
                if (word % 2) free(values_of(word, 5000));
            }
        }
        MPI_Win_unlock_all(window);
    }
}

static void a_rank_that_keeps_locking_its_own_part_lets_others_in(void) {
    const int locks[] = {MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED}, one = 1;
    WITH_EACH_WINDOW(2) {
        for (int index = 0; index < 2; index++) {
            int arrived = 0;
            if (rank > 0) {
                MPI_Win_lock(locks[1 - index], 0, 0, window);
                MPI_Accumulate(&one, 1, MPI_INT, 0, at(0, index), 1, MPI_INT, MPI_SUM, window);
                MPI_Win_unlock(0, window);
            }
            UNTIL(rank > 0 || arrived == ranks - 1) {
                MPI_Win_lock(locks[index], 0, 0, window);
                arrived = own[index];
                MPI_Win_unlock(0, window);
            }
            meet();
        }
    }
}

CASES(CASE(what_is_put_arrives_and_can_be_got_in_every_kind_of_epoch),
      CASE(the_two_sides_may_have_different_gaps), CASE(requests_end_when_their_buffers_are_free),
      CASE(atomic_calls_of_all_ranks_lose_nothing),
      CASE(atomic_calls_keep_their_order_and_to_their_integer),
      CASE(an_exclusive_lock_admits_one_rank_at_a_time),
      CASE(a_target_that_makes_no_call_is_still_served),
      CASE(short_calls_are_whole_while_their_target_comes_and_goes),
      CASE(a_rank_that_keeps_locking_its_own_part_lets_others_in))
