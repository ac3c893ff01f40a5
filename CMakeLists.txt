cmake_minimum_required(VERSION 3.22)
project(berth VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "An MPI job launcher and runtime for machine learning")

option(BERTH_CUDA "Build the CUDA back end if the toolkit and NCCL are found" ON)
option(BERTH_GLOO "Build collectives on CPUs if Gloo is found" ON)
option(BERTH_ONNX "Build the replica for ONNX models if ONNX Runtime is found" ON)
option(BERTH_TESTS "Build the tests" ON)
option(BERTH_WERROR "Treat warnings as errors" OFF)
set(BERTH_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Rooms.cmake)

add_subdirectory(policies)
add_subdirectory(base)
add_subdirectory(wire)
add_subdirectory(record)
add_subdirectory(analysis)
add_subdirectory(runtime)
add_subdirectory(launcher)
add_subdirectory(workloads)
add_subdirectory(benchmarks)

include(cmake/Install.cmake)
include(cmake/Packages.cmake)

# The benchmarks use it too.
add_library(fake_nvml MODULE tests/fakes/fake_nvml.cpp)
set_target_properties(fake_nvml PROPERTIES LIBRARY_OUTPUT_DIRECTORY tests)

if(BERTH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
