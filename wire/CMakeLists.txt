# The inference protocols and their HTTP, which the front ends and the built-in replicas share.
berth_room_library(wire)
target_compile_definitions(berth_wire PRIVATE BERTH_VERSION="${PROJECT_VERSION}")
target_link_libraries(berth_wire
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE Boost::headers nlohmann_json::nlohmann_json ZLIB::ZLIB)
