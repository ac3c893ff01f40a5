# The command line, users' files and reports.
berth_room_library(launcher)
target_compile_definitions(berth_launcher PUBLIC BERTH_VERSION="${PROJECT_VERSION}")
target_link_libraries(berth_launcher
  PUBLIC berth_runtime
  PRIVATE Boost::program_options Iconv::Iconv tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json)
if(BERTH_HAS_GLOO)
  set_source_files_properties(doctor/software.cpp PROPERTIES COMPILE_DEFINITIONS BERTH_HAS_GLOO)
endif()

foreach(table cloud_gpu_prices country_codes gpu_tdp grid_intensity_yearly)
  berth_embed(berth_launcher launcher/tables/tables.hpp berth::built_in::${table} tables/${table}.csv)
endforeach()
foreach(ending html css js)
  file(GLOB files CONFIGURE_DEPENDS report/page/*.${ending})
  berth_embed(berth_launcher launcher/report/page.hpp berth::page::${ending} ${files})
endforeach()

add_executable(berth main.cpp)
target_link_libraries(berth PRIVATE berth_launcher)
