# The installed tree names no path of its own, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# berth finds its helpers beside itself, so they all lie in one folder, and bin/ has a link.
set(home libexec/berth)
foreach(program berth berth-relay berth-nccl-profiler
                berth-workload-cpu berth-workload-cuda berth-workload-onnx)
  if(TARGET ${program})
    # The MPI and HDF5 of a module stay where they are, and need not be loaded again.
    set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${program} RUNTIME DESTINATION ${home} LIBRARY DESTINATION ${home})
  endif()
endforeach()
file(CREATE_LINK ../${home}/berth ${PROJECT_BINARY_DIR}/berth SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/berth DESTINATION bin)

# No distribution has ONNX Runtime, so it comes along, with what it needs from its own folder.
if(TARGET berth-workload-onnx)
  set_target_properties(berth-workload-onnx PROPERTIES INSTALL_RPATH $ORIGIN/onnxruntime)
  cmake_path(GET ONNXRUNTIME_LIBRARY PARENT_PATH onnx_folder)
  install(CODE "set(program \"$<TARGET_FILE:berth-workload-onnx>\")
                set(folder \"${onnx_folder}\")
                set(destination ${home}/onnxruntime)")
  install(SCRIPT cmake/InstallOnnxRuntime.cmake)
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/completion
  COMMAND berth manual --man ${generated}/man1 --completion > ${generated}/completion
  DEPENDS berth)
add_custom_target(manual ALL DEPENDS ${generated}/completion)
install(DIRECTORY ${generated}/man1 DESTINATION share/man)
install(FILES ${generated}/completion DESTINATION share/bash-completion/completions RENAME berth)

configure_file(cmake/modulefile.in ${generated}/modulefile @ONLY)
install(FILES ${generated}/modulefile DESTINATION share/modulefiles/berth RENAME ${PROJECT_VERSION})

install(FILES README.md CHANGELOG.md DESTINATION share/doc/berth)
install(DIRECTORY docs examples DESTINATION share/doc/berth
  PATTERN __pycache__ EXCLUDE PATTERN *.gguf EXCLUDE)
install(FILES scripts/slurm.sbatch scripts/pbs.qsub scripts/lsf.bsub
  DESTINATION share/doc/berth/scripts)

# find_package(berth) gives berth::policies and berth::step_client.
foreach(library policies step_client)
  set_target_properties(berth_${library} PROPERTIES EXPORT_NAME ${library})
  target_compile_features(berth_${library} INTERFACE cxx_std_20)
  install(TARGETS berth_${library} EXPORT libraries INCLUDES DESTINATION include/berth)
endforeach()
install(DIRECTORY policies DESTINATION include/berth FILES_MATCHING PATTERN *.hpp)
install(FILES workloads/client/job.hpp workloads/client/errors.hpp
  DESTINATION include/berth/workloads/client)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/berth)
install(EXPORT libraries NAMESPACE berth:: DESTINATION ${package} FILE berthConfig.cmake)
write_basic_package_version_file(${generated}/berthConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/berthConfigVersion.cmake DESTINATION ${package})
