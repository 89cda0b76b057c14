cmake_minimum_required(VERSION 3.16)
project(judged C CXX)
find_package(MPI REQUIRED)

add_executable(exchange exchange.c)
target_link_libraries(exchange MPI::MPI_C)
add_executable(gather gather.cpp)
target_link_libraries(gather MPI::MPI_CXX)

enable_testing()
add_test(NAME exchange COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:exchange>)
set_tests_properties(exchange PROPERTIES PASS_REGULAR_EXPRESSION "3 ranks agree on muster")
