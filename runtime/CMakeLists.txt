set(events ${PROJECT_BINARY_DIR}/generated/protobuf)
file(MAKE_DIRECTORY ${events})
add_custom_command(
  OUTPUT ${events}/tensorboard.pb.cc ${events}/tensorboard.pb.h
  COMMAND protobuf::protoc --cpp_out=${events} tensorboard.proto
  DEPENDS reading/tensorboard.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/reading)
add_library(berth_tensorboard_events STATIC ${events}/tensorboard.pb.cc)
set_target_properties(berth_tensorboard_events PROPERTIES UNITY_BUILD OFF)
target_compile_options(berth_tensorboard_events PRIVATE -w)
target_include_directories(berth_tensorboard_events SYSTEM PUBLIC ${events})
target_link_libraries(berth_tensorboard_events PUBLIC protobuf::libprotobuf-lite)

# Everything that touches the world.
berth_room_library(runtime)
target_link_libraries(berth_runtime
  PUBLIC berth_analysis berth_wire
  PRIVATE MPI::MPI_CXX hwloc::hwloc re2::re2 berth_tensorboard_events ${CMAKE_DL_LIBS})

# The one source that calls MPI is an object of its own, so that the tests can put another MPI's in
# its place.
set_source_files_properties(transport/mpi_transport.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# It may be run in a job's container, so it loads none of the libraries that it does not use.
set_source_files_properties(jobs/relay.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(berth-relay relay_main.cpp)
target_link_options(berth-relay PRIVATE LINKER:--as-needed)
target_link_libraries(berth-relay PRIVATE berth_runtime)
