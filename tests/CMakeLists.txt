# One program of unit tests a room, and then the real binary under the real mpirun.
add_library(berth_test_support INTERFACE)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/rooms/tests)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/rooms/tests/tests SYMBOLIC)
target_include_directories(berth_test_support INTERFACE ${PROJECT_BINARY_DIR}/rooms/tests)
target_link_libraries(berth_test_support INTERFACE GTest::gmock GTest::gtest)

function(berth_unit_tests room)
  file(GLOB sources CONFIGURE_DEPENDS ${room}/*_test.cpp)
  add_executable(${room}_tests ${sources})
  set_target_properties(${room}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  # Test code gains nothing from the optimiser but a longer build.
  target_compile_options(${room}_tests PRIVATE -O0)
  target_link_libraries(${room}_tests PRIVATE berth_${room} ${ARGN} berth_test_support GTest::gmock_main)
  add_test(NAME ${room} COMMAND ${room}_tests --gtest_brief=1)
endfunction()

berth_unit_tests(policies)
berth_unit_tests(base)
berth_unit_tests(wire)
berth_unit_tests(record ZLIB::ZLIB)
target_compile_definitions(record_tests PRIVATE BERTH_TEST_RECORDS="${CMAKE_CURRENT_SOURCE_DIR}/data")
berth_unit_tests(analysis)
berth_unit_tests(runtime)
berth_unit_tests(launcher)
berth_unit_tests(workloads berth_cpu_device)

add_library(berth_fuzz_targets OBJECT fuzz/targets.cpp fuzz/llm_targets.cpp)
target_link_libraries(berth_fuzz_targets PUBLIC berth_launcher berth_test_support ZLIB::ZLIB
  nlohmann_json::nlohmann_json)
target_sources(launcher_tests PRIVATE fuzz/corpus_test.cpp)
target_link_libraries(launcher_tests PRIVATE berth_fuzz_targets)
set_source_files_properties(fuzz/corpus_test.cpp PROPERTIES
  COMPILE_DEFINITIONS BERTH_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus")
if(BERTH_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer fuzz/libfuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE berth_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

add_dependencies(runtime_tests fake_nvml)
# Only to check berth's own declarations against. scripts/test puts it in build/nvml.
find_path(NVML_INCLUDE_DIR nvml.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/build/nvml ENV NVML_ROOT
  PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
if(NVML_INCLUDE_DIR)
  target_include_directories(runtime_tests SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
endif()
set_source_files_properties(runtime/nvml_abi_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(workloads_tests PRIVATE berth_step_finding)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(nccl_replay fakes/nccl_replay.cpp)
target_link_libraries(nccl_replay PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_library(faulty_file_system MODULE fakes/faulty_file_system.cpp)
target_link_libraries(faulty_file_system PRIVATE ${CMAKE_DL_LIBS})

# berth on MPICH, without a second build: its own MPI transport wins over the one in berth_runtime.
berth_find_library(mpich::mpich mpich/mpi.h mpich)
if(TARGET mpich::mpich)
  add_executable(berth_with_mpich ../launcher/main.cpp ../runtime/transport/mpi_transport.cpp)
  set_target_properties(berth_with_mpich PROPERTIES
    OUTPUT_NAME berth RUNTIME_OUTPUT_DIRECTORY mpich UNITY_BUILD OFF)
  target_include_directories(berth_with_mpich SYSTEM PRIVATE ${MPICH_INCLUDE_DIR}/mpich)
  target_compile_definitions(berth_with_mpich PRIVATE MPICH_SKIP_MPICXX)
  target_link_options(berth_with_mpich PRIVATE LINKER:--as-needed)
  target_link_libraries(berth_with_mpich PRIVATE mpich::mpich berth_launcher)
endif()

if(BERTH_HAS_CUDA)
  add_executable(workload_on_fake_cuda fakes/fake_cuda.cpp fakes/fake_nccl.cpp)
  target_link_libraries(workload_on_fake_cuda PRIVATE
    berth_workload_main berth_workloads berth_cuda_device)
  target_include_directories(workload_on_fake_cuda PRIVATE ${PROJECT_BINARY_DIR}/rooms/tests)
endif()

set(BERTH_TEST_PYTHON python3 CACHE STRING "A Python with pytest, pytest-xdist, h5py and pandas")
# Three at a time, as they mostly wait.
add_test(NAME system
  COMMAND ${BERTH_TEST_PYTHON} -m pytest tests/system -q -n 3 --build=${PROJECT_BINARY_DIR}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
