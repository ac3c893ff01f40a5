# One program of unit tests a room, and then the real binary under the real mpirun.
add_library(berth_test_support INTERFACE)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/rooms/tests)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/rooms/tests/tests SYMBOLIC)
target_include_directories(berth_test_support INTERFACE ${PROJECT_BINARY_DIR}/rooms/tests)
target_link_libraries(berth_test_support INTERFACE GTest::gmock_main GTest::gmock GTest::gtest)

function(berth_unit_tests room)
  file(GLOB sources CONFIGURE_DEPENDS ${room}/*_test.cpp)
  add_executable(${room}_tests ${sources})
  set_target_properties(${room}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  # Test code gains nothing from the optimiser but a longer build.
  target_compile_options(${room}_tests PRIVATE -O0)
  target_link_libraries(${room}_tests PRIVATE berth_${room} ${ARGN} berth_test_support)
  add_test(NAME ${room} COMMAND ${room}_tests --gtest_brief=1)
endfunction()

berth_unit_tests(policies)
berth_unit_tests(runtime)
berth_unit_tests(launcher)
berth_unit_tests(workloads berth_cpu_device)

add_dependencies(runtime_tests fake_nvml)

set(BERTH_TEST_PYTHON python3 CACHE STRING "A Python with pytest, h5py and pandas")
add_test(NAME system
  COMMAND ${BERTH_TEST_PYTHON} -m pytest tests/system -q --build=${PROJECT_BINARY_DIR}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
