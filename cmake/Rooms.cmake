# berth_room(TARGET ROOM) lets TARGET, and whatever links it, include "ROOM/...".
#
# Each room is reached through an include folder of its own that holds one link to it. The source
# root is on no include path, so an #include against the arrows does not compile.
function(berth_room target room)
  set(door ${PROJECT_BINARY_DIR}/rooms/${room})
  file(MAKE_DIRECTORY ${door})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${room} ${door}/${room} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${door}>)
endfunction()

# berth_room_library(ROOM) makes berth_ROOM of every source in the room but its programs' main files.
# Each folder is a unit of a unity build.
function(berth_room_library room)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${room}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(berth_${room} STATIC ${sources})
  berth_room(berth_${room} ${room})
  set_target_properties(berth_${room} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
