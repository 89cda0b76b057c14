/* The tool interface from before MPI_Init until after MPI_Finalize, on two ranks. The job's
 * environment has MUSTER_PORTS=1-1 and no MUSTER_TRANSPORT. */
#include "check.h"

#include <dirent.h>
#include <pthread.h>
#include <unistd.h>

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)

static MPI_T_pvar_session session;

static MPI_T_cvar_handle control(const char *name) {
    MPI_T_cvar_handle handle;
    int count;
    OK(MPI_T_cvar_handle_alloc(ASK(MPI_T_cvar_get_index, name), NULL, &handle, &count));
    return handle;
}

static int setting_is(const char *name, const char *expected) {
    char text[1024];
    OK(MPI_T_cvar_read(control(name), text));
    return !strcmp(text, expected);
}

static MPI_T_pvar_handle measure(const char *name, int class) {
    MPI_T_pvar_handle handle;
    int count, index = ASK(MPI_T_pvar_get_index, name, class);
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    return handle;
}

static long long value_of(MPI_T_pvar_handle handle) {
    unsigned long long value;
    OK(MPI_T_pvar_read(session, handle, &value));
    return (long long)value;
}

static long long level(const char *name) { return value_of(measure(name, MPI_T_PVAR_CLASS_LEVEL)); }

static int stage_is(const char *expected) {
    MPI_T_enum stages;
    char name[20];
    int stage, value, length = sizeof name;
    int index = ASK(MPI_T_pvar_get_index, "library_stage", MPI_T_PVAR_CLASS_STATE);
    OK(MPI_T_pvar_get_info(index, 0, 0, 0, 0, 0, &stages, 0, 0, 0, 0, 0, 0));
    OK(MPI_T_pvar_read(session, measure("library_stage", MPI_T_PVAR_CLASS_STATE), &stage));
    OK(MPI_T_enum_get_item(stages, stage, &value, name, &length));
    return value == stage && !strcmp(name, expected);
}

static int has_tcp_socket(void) {
    char link[64], line[300], wanted[40];
    int found = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1);
        unsigned long inode;
        link[length < 0 ? 0 : length] = '\0';
        if (sscanf(link, "socket:[%lu]", &inode) != 1) continue;
        snprintf(wanted, sizeof wanted, " %lu ", inode);
        FILE *sockets = fopen("/proc/self/net/tcp", "r");
        while (fgets(line, sizeof line, sockets)) found |= strstr(line, wanted) != NULL;
        fclose(sockets);
    }
    closedir(descriptors);
    return found;
}

static void settings_can_be_chosen_before_the_start(void) {
    CHECK(setting_is("MUSTER_PORTS", "1-1") && setting_is("MUSTER_TRANSPORT", "auto"));
    OK(MPI_T_cvar_write(control("MUSTER_PORTS"), ""));
    OK(MPI_T_cvar_write(control("MUSTER_NETWORK"), "127.0.0.1"));
    OK(MPI_T_cvar_write(control("MUSTER_TRANSPORT"), "tcp"));
    CHECK_EQUAL(MPI_T_cvar_write(control("MUSTER_TRANSPORT"), "pigeon"), MPI_T_ERR_INVALID);
    CHECK(setting_is("MUSTER_TRANSPORT", "tcp"));
    unsigned long long limit;
    OK(MPI_T_cvar_read(control("eager_limit_bytes"), &limit));
    CHECK_EQUAL(limit, 256 << 10);
    CHECK_EQUAL(MPI_T_cvar_write(control("eager_limit_bytes"), &limit), MPI_T_ERR_CVAR_SET_NEVER);
}

static void the_catalogue_is_whole(void) {
    int controls = 0, measures = 0, categories = 0, total, scope, length = 0, indices[2] = {-1, -1};
    OK(MPI_T_category_get_num(&total));
    for (int index = 0; index < total; index++) {
        int own[3];
        OK(MPI_T_category_get_info(index, 0, 0, 0, 0, &own[0], &own[1], &own[2]));
        controls += own[0], measures += own[1], categories += own[2];
    }
    CHECK_EQUAL(categories, total - 1);
    CHECK(!MPI_T_cvar_get_num(&total) && total == controls);
    CHECK(!MPI_T_pvar_get_num(&total) && total == measures);
    CHECK_EQUAL(MPI_T_pvar_get_info(total, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
                MPI_T_ERR_INVALID_INDEX);

    char name[7];
    MPI_Datatype type;
    OK(MPI_T_category_get_cvars(ASK(MPI_T_category_get_index, "network"), 1, indices));
    int transport = ASK(MPI_T_cvar_get_index, "MUSTER_TRANSPORT");
    CHECK_INTS(indices, transport, -1);
    OK(MPI_T_cvar_get_info(indices[0], name, &length, 0, &type, 0, 0, 0, 0, &scope));
    CHECK(length == sizeof "MUSTER_TRANSPORT" && type == MPI_CHAR && scope == MPI_T_SCOPE_ALL);
    length = sizeof name;
    OK(MPI_T_cvar_get_info(indices[0], name, &length, 0, 0, 0, 0, 0, 0, 0));
    CHECK(!strcmp(name, "MUSTER"));

    MPI_Count time;
    CHECK(!MPI_T_event_get_num(&total) && total == 0);
    CHECK_EQUAL(MPI_T_source_get_timestamp(0, &time), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_event_copy(0, name), MPI_T_ERR_INVALID_HANDLE);
}

static void queues_and_traffic_are_counted(void) {
    MPI_T_pvar_handle sent = measure("messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle posted = measure("posted_receives", MPI_T_PVAR_CLASS_LEVEL);
    char bytes[100] = {0};
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, 1 - rank, 9, WORLD, &request);
    CHECK_EQUAL(value_of(posted), 1);
    MPI_Barrier(WORLD);
    CHECK_EQUAL(value_of(sent), 0);

    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK_EQUAL(MPI_T_pvar_stop(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQUAL(MPI_T_pvar_reset(session, posted), MPI_T_ERR_PVAR_NO_WRITE);
    for (int tag = 0; tag < 3; tag++) MPI_Send(bytes, 100, MPI_BYTE, 1 - rank, tag, WORLD);
    OK(MPI_T_pvar_stop(session, sent));
    MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, 9, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value_of(posted), 0);
    CHECK_EQUAL(level("peers_sent_to"), 1);

    /* The other rank's next message waits until this one has looked. */
    if (rank == 0) {
        CHECK_EQUAL(level("unexpected_messages"), 3);
        CHECK_EQUAL(level("unexpected_bytes"), 3 * 116);
    }
    MPI_Bcast(bytes, 1, MPI_BYTE, 0, WORLD);
    for (int tag = 0; tag < 3; tag++) {
        MPI_Recv(bytes, 100, MPI_BYTE, 1 - rank, tag, WORLD, MPI_STATUS_IGNORE);
    }
    unsigned long long count;
    OK(MPI_T_pvar_readreset(session, sent, &count));
    CHECK(count == 3 && value_of(sent) == 0);
    MPI_T_pvar_handle stale = sent;
    OK(MPI_T_pvar_handle_free(session, &sent));
    CHECK_EQUAL(MPI_T_pvar_read(session, stale, &count), MPI_T_ERR_INVALID_HANDLE);
}

static void *release_the_waiter(void *unused) {
    MPI_T_pvar_handle posted = measure("posted_receives", MPI_T_PVAR_CLASS_LEVEL);
    while (value_of(posted) == 0) sched_yield();
    MPI_Send(NULL, 0, MPI_BYTE, rank, 0, WORLD);
    return unused;
}

static void another_thread_sees_a_blocked_receive(void) {
    pthread_t tool;
    pthread_create(&tool, NULL, release_the_waiter, NULL);
    MPI_Recv(NULL, 0, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
    pthread_join(tool, NULL);
}

int main(void) {
    int number;
    CHECK_EQUAL(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(ASK(MPI_T_init_thread, MPI_THREAD_MULTIPLE), MPI_THREAD_MULTIPLE);
    OK(MPI_T_pvar_session_create(&session));
    MPI_T_pvar_handle received = measure("messages_received", MPI_T_PVAR_CLASS_COUNTER);
    OK(MPI_T_pvar_start(session, received));
    CHECK(stage_is("not_started"));
    settings_can_be_chosen_before_the_start();
    the_catalogue_is_whole();

    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &number);
    MPI_Comm_rank(WORLD, &rank);
    CHECK(stage_is("running") && has_tcp_socket());
    CHECK_EQUAL(MPI_T_cvar_write(control("MUSTER_TRANSPORT"), "auto"), MPI_T_ERR_CVAR_SET_NEVER);
    queues_and_traffic_are_counted();
    another_thread_sees_a_blocked_receive();
    MPI_Finalize();

    CHECK(stage_is("finalized") && value_of(received) >= 5);
    OK(MPI_T_finalize());
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(ASK(MPI_T_init_thread, MPI_THREAD_SINGLE), MPI_THREAD_SINGLE);
    CHECK_EQUAL(MPI_T_pvar_start(session, received), MPI_T_ERR_INVALID_SESSION);
    if (rank == 0) puts("passed");
    return 0;
}
