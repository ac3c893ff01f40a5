# Errors, descriptors and text. It knows nothing of jobs.
berth_room_library(base)
target_link_libraries(berth_base PUBLIC berth_policies fmt::fmt PRIVATE Iconv::Iconv)
