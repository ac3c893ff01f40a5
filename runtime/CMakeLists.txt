# Everything that touches the world.
add_library(berth_runtime STATIC
  base/descriptor.cpp
  base/environment.cpp
  base/text.cpp
  control/launcher.cpp
  control/link.cpp
  control/signals.cpp
  control/station.cpp
  coordinator/crew.cpp
  coordinator/describe.cpp
  coordinator/dispatcher.cpp
  coordinator/errands.cpp
  coordinator/pace_watch.cpp
  coordinator/probing.cpp
  coordinator/profile_cache.cpp
  coordinator/scoring.cpp
  coordinator/step_log.cpp
  devices/gpu_activity.cpp
  devices/hardware.cpp
  devices/nvml.cpp
  devices/topology.cpp
  devices/visible_gpus.cpp
  jobs/contract.cpp
  jobs/job_list.cpp
  jobs/placeholders.cpp
  jobs/report_line.cpp
  jobs/shell_command.cpp
  jobs/shell_script.cpp
  meters/busy_time.cpp
  meters/choose_meters.cpp
  meters/gpu_meter.cpp
  meters/rapl.cpp
  meters/sampler.cpp
  process/keeper.cpp
  process/process_tree.cpp
  process/spawner.cpp
  process/start_rank.cpp
  record/hdf5.cpp
  record/journal.cpp
  record/record_reader.cpp
  record/recorder.cpp
  record/run_folder.cpp
  record/snapshot.cpp
  worker/rank.cpp
  worker/report_tail.cpp
  worker/reserved_port.cpp
  worker/worker.cpp)
berth_room(berth_runtime runtime)
target_link_libraries(berth_runtime
  PUBLIC berth_policies fmt::fmt Threads::Threads
  PRIVATE MPI::MPI_CXX HDF5::HDF5 hwloc::hwloc ZLIB::ZLIB ${CMAKE_DL_LIBS})
