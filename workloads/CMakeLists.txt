# Programs that berth starts like any other job. They know it only by the job contract.
add_library(berth_workloads OBJECT
  client/job.cpp
  client/peers.cpp
  client/socket.cpp
  device/gang.cpp
  model/checkpoint.cpp
  model/dataset.cpp
  model/evaluation.cpp
  model/idx.cpp
  model/network.cpp
  model/trainer.cpp
  programs/collectives.cpp
  programs/infer.cpp
  programs/options.cpp
  programs/probe.cpp
  programs/train.cpp)
berth_room(berth_workloads workloads)
target_link_libraries(berth_workloads PUBLIC Boost::program_options fmt::fmt ZLIB::ZLIB Threads::Threads)

add_library(berth_cpu_device OBJECT device/cpu_device.cpp)
target_link_libraries(berth_cpu_device PUBLIC berth_workloads BLAS::BLAS)
if(BERTH_HAS_GLOO)
  target_sources(berth_cpu_device PRIVATE device/gloo_communicator.cpp)
  target_compile_definitions(berth_cpu_device PRIVATE BERTH_HAS_GLOO)
  target_link_libraries(berth_cpu_device PUBLIC gloo::gloo)
endif()

# The loops over pixels and cells need these to be vectorised. No result changes.
set_source_files_properties(device/cpu_device.cpp device/gloo_communicator.cpp model/dataset.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3;-fno-trapping-math>")

add_executable(berth-workload-cpu main.cpp)
target_link_libraries(berth-workload-cpu PRIVATE berth_workloads berth_cpu_device)

if(BERTH_HAS_CUDA)
  add_executable(berth-workload-cuda main.cpp
    device/cuda_device.cpp device/cuda_kernels.cu device/nccl_communicator.cpp)
  set_target_properties(berth-workload-cuda PROPERTIES CUDA_STANDARD 17)
  target_link_libraries(berth-workload-cuda PRIVATE berth_workloads CUDA::cublas CUDA::cudart_static nccl::nccl)
endif()
