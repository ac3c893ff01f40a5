# Every decision and formula. No MPI, files, clocks or threads.
berth_room_library(policies)
target_link_libraries(berth_policies PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
# Eigen would check every index.
set_source_files_properties(tuning/gaussian_process.cpp PROPERTIES
  COMPILE_DEFINITIONS "$<$<CONFIG:Release>:EIGEN_NO_DEBUG>")
