/* What a program can ask about GPUs, the hardware and the binary interface. */
#define _GNU_SOURCE
#include "check.h"

#include <mpi-ext.h>
#include <sched.h>

/* Whether `info` has that value. It is freed. */
static int says(MPI_Info info, const char *key, const char *expected) {
    char value[100] = "";
    int length = sizeof value, found = ASK(MPI_Info_get_string, info, key, &length, value);
    MPI_Info_free(&info);
    return found && !strcmp(value, expected);
}

static void gpus_are_not_supported(void) {
    CHECK_EQUAL(MPIX_CUDA_AWARE_SUPPORT, 0);
    CHECK(!MPIX_Query_cuda_support() && !MPIX_Query_hip_support());
    CHECK(!MPIX_Query_rocm_support() && !MPIX_Query_ze_support());
    CHECK_EQUAL(ASK(MPIX_GPU_query_support, MPIX_GPU_SUPPORT_HIP), 0);
    MPI_Info info;
    MPI_Comm_get_info(WORLD, &info);
    CHECK(says(info, "mpi_memory_alloc_kinds", "mpi,system"));
}

static void hardware_follows_the_binding(void) {
    cpu_set_t cpus;
    MPI_Info info;
    sched_getaffinity(0, sizeof cpus, &cpus);
    MPI_Get_hw_resource_info(&info);
    CHECK(says(info, "hwloc://PU", CPU_COUNT(&cpus) == 1 ? "true" : "false"));

    int cpu = sched_getcpu();
    MPI_Bcast(&cpu, 1, MPI_INT, 0, WORLD);
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    CHECK(!sched_setaffinity(0, sizeof cpus, &cpus));
    MPI_Get_hw_resource_info(&info);
    CHECK(says(info, "hwloc://Core", "true"));

    MPI_Comm core;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_hw_resource_type", "hwloc://Core");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &core);
    CHECK_EQUAL(ASK(MPI_Comm_size, core), ranks);
}

static void the_interface_is_not_the_standard_one(void) {
    int major, minor, truth, falsehood;
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == -1 && minor == -1);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(WORLD)) == WORLD);
    MPI_Info info;
    MPI_Abi_get_info(&info);
    CHECK(says(info, "mpi_count_size", "8"));
    MPI_Abi_get_fortran_info(&info);
    CHECK(info == MPI_INFO_NULL);
    CHECK(ASK(MPI_Abi_get_fortran_booleans, sizeof truth, &truth, &falsehood));
    CHECK(truth == 1 && falsehood == 0);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Abi_set_fortran_booleans(sizeof truth, &truth, &falsehood), MPI_ERR_ABI);
}

CASES(CASE(gpus_are_not_supported), CASE(hardware_follows_the_binding),
      CASE(the_interface_is_not_the_standard_one))
