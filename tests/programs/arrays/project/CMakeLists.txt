cmake_minimum_required(VERSION 3.16)
project(legacy Fortran)
set(MPI_Fortran_COMPILER_FLAGS -lhpf)
find_package(MPI REQUIRED)

add_executable(legacy field.f90 legacy.f)
target_link_libraries(legacy MPI::MPI_Fortran)
