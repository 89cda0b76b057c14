cmake_minimum_required(VERSION 3.16)
project(judged Fortran)
find_package(MPI REQUIRED)
if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE AND MPI_Fortran_HAVE_F08_MODULE))
  message(FATAL_ERROR "one of the three interfaces was not found")
endif()

add_executable(modern modern.f90)
target_link_libraries(modern MPI::MPI_Fortran)
