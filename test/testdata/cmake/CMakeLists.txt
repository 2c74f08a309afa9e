# A project that finds MPI and runs its tests as FindMPI's manual says to.
cmake_minimum_required(VERSION 3.16)
project(hello C)
find_package(MPI REQUIRED)

add_executable(hello ../c/hello.c)
target_link_libraries(hello MPI::MPI_C)

enable_testing()
set(launch ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 ${MPIEXEC_PREFLAGS} $<TARGET_FILE:hello> ${MPIEXEC_POSTFLAGS})
add_test(NAME passes COMMAND ${launch})
add_test(NAME aborts COMMAND ${launch} abort)
set_tests_properties(aborts PROPERTIES WILL_FAIL TRUE)
