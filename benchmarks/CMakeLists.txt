set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(program decision_times suggestion_times)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE berth_policies)
endforeach()

add_executable(bare_products bare_products.cpp)
target_link_libraries(bare_products PRIVATE berth_workloads berth_cpu_device)

foreach(program write_steps write_sweep)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE berth_record)
endforeach()
