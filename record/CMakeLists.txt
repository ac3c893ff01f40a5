# Rows, the journal, HDF5, and the fold of rows into a run's state.
berth_room_library(record)
target_link_libraries(berth_record PUBLIC berth_base Threads::Threads PRIVATE HDF5::HDF5 ZLIB::ZLIB)
