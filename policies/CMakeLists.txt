# Every decision and formula. No MPI, files, clocks or threads.
add_library(berth_policies STATIC
  accounting/budget.cpp
  accounting/energy.cpp
  accounting/footprint.cpp
  accounting/ledger.cpp
  accounting/rate.cpp
  accounting/split.cpp
  cluster/cluster.cpp
  cluster/layout.cpp
  cluster/link_survey.cpp
  cluster/links.cpp
  cluster/profile.cpp
  cluster/scores.cpp
  cluster/survey.cpp
  learning/beliefs.cpp
  learning/classifier.cpp
  learning/score_learner.cpp
  ordering/admission.cpp
  ordering/gang_order.cpp
  ordering/gittins.cpp
  ordering/pile_plan.cpp
  ordering/ranking.cpp
  ordering/ready_queue.cpp
  ordering/reservation.cpp
  ordering/size_model.cpp
  placement/binning.cpp
  placement/board.cpp
  placement/demand.cpp
  placement/explain.cpp
  placement/free_slots.cpp
  placement/joint.cpp
  placement/packed.cpp
  placement/pal.cpp
  placement/placer.cpp
  placement/speed_model.cpp
  scheduling/dependencies.cpp
  scheduling/planner.cpp
  scheduling/scheduler.cpp
  scheduling/slot_health.cpp
  scheduling/weights.cpp
  simulation/generate.cpp
  simulation/holds.cpp
  simulation/metrics.cpp
  simulation/rehearsal.cpp
  simulation/simulator.cpp
  simulation/study_simulator.cpp
  tuning/gaussian_process.cpp
  tuning/index.cpp
  tuning/learning_curve.cpp
  tuning/promoter.cpp
  tuning/searcher.cpp
  tuning/space.cpp
  tuning/study.cpp)
target_link_libraries(berth_policies PRIVATE Eigen3::Eigen)
# Eigen would check every index.
set_source_files_properties(tuning/gaussian_process.cpp PROPERTIES
  COMPILE_DEFINITIONS "$<$<CONFIG:Release>:EIGEN_NO_DEBUG>")
berth_room(berth_policies policies)
