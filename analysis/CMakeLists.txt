# Costs, status and reports, and their renderers.
berth_room_library(analysis)
target_compile_definitions(berth_analysis PUBLIC BERTH_VERSION="${PROJECT_VERSION}")
target_link_libraries(berth_analysis PUBLIC berth_record nlohmann_json::nlohmann_json PRIVATE absl::strings)

foreach(table cloud_gpu_prices country_codes gpu_tdp grid_intensity_yearly)
  berth_embed(berth_analysis analysis/tables/tables.hpp berth::analysis::built_in::${table} tables/${table}.csv)
endforeach()
foreach(ending html css js)
  file(GLOB files CONFIGURE_DEPENDS report/page/*.${ending})
  berth_embed(berth_analysis analysis/report/page.hpp berth::analysis::page::${ending} ${files})
endforeach()
