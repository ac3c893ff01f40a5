# Everything that touches the world.
add_library(berth_runtime STATIC
  base/descriptor.cpp
  base/environment.cpp
  base/text.cpp
  control/launcher.cpp
  control/link.cpp
  control/signals.cpp
  control/station.cpp
  coordinator/attempt.cpp
  coordinator/crew.cpp
  coordinator/crew_losses.cpp
  coordinator/describe.cpp
  coordinator/dispatcher.cpp
  coordinator/errands.cpp
  coordinator/job_log.cpp
  coordinator/lookout.cpp
  coordinator/pace_watch.cpp
  coordinator/probing.cpp
  coordinator/profile_cache.cpp
  coordinator/scoring.cpp
  coordinator/step_log.cpp
  devices/amd_gpus.cpp
  devices/gpu_activity.cpp
  devices/hardware.cpp
  devices/nvml.cpp
  devices/sysfs.cpp
  devices/topology.cpp
  devices/visible_gpus.cpp
  jobs/contract.cpp
  jobs/job_argv.cpp
  jobs/job_list.cpp
  jobs/placeholders.cpp
  jobs/plugin_steps.cpp
  jobs/relay.cpp
  jobs/report_line.cpp
  jobs/scrub.cpp
  jobs/shell_command.cpp
  jobs/shell_script.cpp
  meters/amd.cpp
  meters/busy_time.cpp
  meters/choose_meters.cpp
  meters/counter_meter.cpp
  meters/cpu_estimate.cpp
  meters/cray.cpp
  meters/gpu_meter.cpp
  meters/grace.cpp
  meters/nvidia.cpp
  meters/power_integral.cpp
  meters/rapl.cpp
  meters/sampler.cpp
  process/keeper.cpp
  process/leftovers.cpp
  process/process_tree.cpp
  process/spawner.cpp
  process/stall_watch.cpp
  process/start_rank.cpp
  record/digest.cpp
  record/hdf5.cpp
  record/journal.cpp
  record/mailbox.cpp
  record/record_reader.cpp
  record/recorder.cpp
  record/renumbering.cpp
  record/run_folder.cpp
  record/run_watch.cpp
  record/snapshot.cpp
  worker/rank.cpp
  worker/report_tail.cpp
  worker/reserved_port.cpp
  worker/worker.cpp)
berth_room(berth_runtime runtime)
target_link_libraries(berth_runtime
  PUBLIC berth_policies fmt::fmt Threads::Threads
  PRIVATE MPI::MPI_CXX HDF5::HDF5 hwloc::hwloc ZLIB::ZLIB ${CMAKE_DL_LIBS})

# It may be run in a job's container, so it loads none of the libraries that it does not use.
add_executable(berth-relay relay_main.cpp)
target_link_options(berth-relay PRIVATE LINKER:--as-needed)
target_link_libraries(berth-relay PRIVATE berth_runtime)
