# The commands, the readers of users' files, and the terminal.
berth_room_library(launcher)
target_link_libraries(berth_launcher
  PUBLIC berth_runtime
  PRIVATE Boost::program_options tomlplusplus::tomlplusplus)
if(BERTH_HAS_GLOO)
  set_source_files_properties(doctor/software.cpp PROPERTIES COMPILE_DEFINITIONS BERTH_HAS_GLOO)
endif()

add_executable(berth main.cpp)
target_link_libraries(berth PRIVATE berth_launcher)
