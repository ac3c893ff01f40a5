# Every decision and formula. No MPI, files, clocks or threads.
add_library(berth_policies STATIC
  accounting/energy.cpp
  accounting/footprint.cpp
  accounting/ledger.cpp
  accounting/split.cpp
  cluster/cluster.cpp
  cluster/layout.cpp
  cluster/profile.cpp
  cluster/scores.cpp
  placement/demand.cpp
  placement/explain.cpp
  placement/free_slots.cpp
  placement/joint.cpp
  placement/packed.cpp
  placement/speed_model.cpp
  scheduling/dependencies.cpp
  scheduling/ready_queue.cpp
  scheduling/rehearsal.cpp
  scheduling/scheduler.cpp)
berth_room(berth_policies policies)
