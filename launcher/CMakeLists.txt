# The command line, users' files and reports.
add_library(berth_launcher STATIC
  commands/cancel.cpp
  commands/command_line.cpp
  commands/estimate.cpp
  commands/logs.cpp
  commands/profile.cpp
  commands/report.cpp
  commands/run.cpp
  commands/run_options.cpp
  commands/simulate.cpp
  commands/simulate_tune.cpp
  commands/site_options.cpp
  commands/status.cpp
  commands/submit.cpp
  commands/tune.cpp
  input/history.cpp
  input/host_list.cpp
  input/job_file.cpp
  input/job_fit.cpp
  input/job_table.cpp
  input/launch_keys.cpp
  input/profile_file.cpp
  input/quantities.cpp
  input/recipe.cpp
  input/suggest.cpp
  input/sweep.cpp
  input/sweep_axis.cpp
  input/table.cpp
  input/text_file.cpp
  input/timestamps.cpp
  input/toml_file.cpp
  input/topology_file.cpp
  output/console.cpp
  output/csv.cpp
  output/plan.cpp
  output/progress.cpp
  output/survey_summary.cpp
  output/terminal.cpp
  output/text_table.cpp
  output/words.cpp
  pricing/countries.cpp
  pricing/daily_prices.cpp
  pricing/devices.cpp
  pricing/heading_unit.cpp
  pricing/pricing.cpp
  pricing/series.cpp
  pricing/series_json.cpp
  pricing/series_table.cpp
  pricing/site.cpp
  report/bill.cpp
  report/charge_energy.cpp
  report/csv_report.cpp
  report/estimate.cpp
  report/fields.cpp
  report/html_report.cpp
  report/meter_notes.cpp
  report/paper_report.cpp
  report/project.cpp
  report/run_summary.cpp
  report/step_summary.cpp
  report/study_report.cpp
  report/text_parts.cpp
  report/text_report.cpp
  run/carbon_holds.cpp
  run/lead.cpp
  run/leg.cpp
  run/purse.cpp
  run/steering.cpp
  run/time_limit.cpp
  run/work.cpp
  simulation/comparison.cpp
  simulation/replay.cpp
  simulation/scenario.cpp
  simulation/trace_file.cpp
  simulation/trial_table_file.cpp
  status/forecast.cpp
  status/json_view.cpp
  status/live_view.cpp
  status/log_file.cpp
  status/request.cpp
  status/requeue.cpp
  status/standing.cpp
  status/text_view.cpp
  tune/live_ledger.cpp
  tune/past_study.cpp
  tune/space_table.cpp
  tune/study_file.cpp
  tune/trial_costs.cpp
  tune/tuner.cpp)
berth_room(berth_launcher launcher)
target_compile_definitions(berth_launcher PUBLIC BERTH_VERSION="${PROJECT_VERSION}")
target_link_libraries(berth_launcher
  PUBLIC berth_runtime
  PRIVATE Boost::program_options Iconv::Iconv tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json)

foreach(table cloud_gpu_prices country_codes gpu_tdp grid_intensity_yearly)
  berth_embed(berth_launcher launcher/tables/tables.hpp berth::built_in::${table} tables/${table}.csv)
endforeach()
foreach(ending html css js)
  file(GLOB files CONFIGURE_DEPENDS report/page/*.${ending})
  berth_embed(berth_launcher launcher/report/page.hpp berth::page::${ending} ${files})
endforeach()

add_executable(berth main.cpp)
target_link_libraries(berth PRIVATE berth_launcher)
