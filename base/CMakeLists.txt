# Errors, descriptors and text. This room knows nothing of jobs.
berth_room_library(base)
target_link_libraries(berth_base
  PUBLIC berth_policies fmt::fmt
  PRIVATE absl::strings absl::time unistring::unistring)

# What needs libunistring is an object of its own, so that berth-relay does not load that library.
set_source_files_properties(suggest.cpp unicode.cpp PROPERTIES UNITY_GROUP unicode)
