# Programs that berth starts like any other job. They know it only by the job contract.
add_library(berth_step_client STATIC client/job.cpp)
berth_room(berth_step_client workloads)
# Users' programs link it, and need not have fmt.
target_link_libraries(berth_step_client PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>)

add_library(berth_workloads STATIC
  client/patience.cpp
  client/peers.cpp
  client/reception.cpp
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
  programs/node_barrier.cpp
  programs/options.cpp
  programs/probe.cpp
  programs/programs.cpp
  programs/train.cpp
  replica/checkpoint_model.cpp
  replica/replica.cpp)
# The ONNX replica takes only the sources that need no device.
set_target_properties(berth_workloads PROPERTIES UNITY_BUILD OFF)
target_link_libraries(berth_workloads PUBLIC berth_step_client berth_wire Boost::program_options ZLIB::ZLIB rt)

add_library(berth_workload_main OBJECT main.cpp)
target_link_libraries(berth_workload_main PUBLIC berth_workloads)

add_library(berth_cpu_device OBJECT
  cpu/cpu_device.cpp cpu/product.cpp cpu/shared_memory.cpp cpu/shared_memory_communicator.cpp)
target_link_libraries(berth_cpu_device PUBLIC berth_workloads)
# The loops over cells need these to be vectorised, and products their fused multiply-adds.
target_compile_options(berth_cpu_device PRIVATE
  -fopenmp-simd -fno-trapping-math -ffp-contract=fast $<$<CONFIG:Release>:-O3>)
# Clang warns of each loop that it leaves as it is.
target_compile_options(berth_cpu_device PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
if(TARGET OpenMP::OpenMP_CXX)
  target_link_libraries(berth_cpu_device PUBLIC OpenMP::OpenMP_CXX)
endif()
if(BERTH_HAS_GLOO)
  target_sources(berth_cpu_device PRIVATE cpu/gloo_communicator.cpp)
  target_compile_definitions(berth_cpu_device PRIVATE BERTH_HAS_GLOO)
  target_link_libraries(berth_cpu_device PUBLIC gloo::gloo)
endif()

add_executable(berth-workload-cpu)
target_link_libraries(berth-workload-cpu PRIVATE berth_workload_main berth_workloads berth_cpu_device)

if(BERTH_HAS_CUDA)
  # Apart from the kernels and the libraries, so that tests can link it to fakes.
  add_library(berth_cuda_device OBJECT
    cuda/cuda_device.cpp cuda/nccl_communicator.cpp cuda/watchdog.cpp)
  target_link_libraries(berth_cuda_device PUBLIC berth_workloads Threads::Threads)
  target_include_directories(berth_cuda_device SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR})

  add_executable(berth-workload-cuda cuda/cuda_kernels.cu)
  set_target_properties(berth-workload-cuda PROPERTIES CUDA_STANDARD 17)
  target_link_libraries(berth-workload-cuda PRIVATE
    berth_workload_main berth_workloads berth_cuda_device CUDA::cublas CUDA::cudart_static nccl::nccl)
endif()

if(TARGET onnx::runtime)
  add_executable(berth-workload-onnx
    replica/onnx_failure.cpp replica/onnx_model.cpp replica/onnx_tensors.cpp)
  target_link_libraries(berth-workload-onnx PRIVATE berth_workloads onnx::runtime)
  # conda-forge's build needs the newer C++ library that lies beside it.
  cmake_path(GET ONNXRUNTIME_LIBRARY PARENT_PATH onnx_folder)
  target_link_directories(berth-workload-onnx PRIVATE ${onnx_folder})
endif()

add_library(berth_step_finding OBJECT profiler/step_finder.cpp profiler/timeline.cpp)
berth_room(berth_step_finding workloads)
set_target_properties(berth_step_finding PROPERTIES CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)

# It is loaded into users' programs, whose C++ library may be older, and it keeps a thread.
add_library(berth-nccl-profiler MODULE profiler/plugin.cpp)
set_target_properties(berth-nccl-profiler PROPERTIES
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_link_libraries(berth-nccl-profiler PRIVATE berth_step_finding Threads::Threads)
target_link_options(berth-nccl-profiler PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
if(NOT BERTH_SANITIZE)
  target_link_options(berth-nccl-profiler PRIVATE -static-libstdc++)
endif()
