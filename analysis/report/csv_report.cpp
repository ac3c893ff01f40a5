// A row for each job, and one for each run's idle energy, so that a column sums to the total.
// What the run does not hold, and its use of its slots, have columns of their own in that row.
#include <cmath>

#include <fmt/format.h>

#include "analysis/report/fields.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/text/csv.hpp"
#include "base/input/timestamps.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// A sweep's parameters and the metrics get a column each, up to this many in all.
constexpr std::size_t most_columns = 300;

constexpr std::string_view usual_columns =
    "name run sweep state attempts exit_code start end seconds slots device_joules gpu_joules "
    "measured_joules estimated_joules missing_seconds energy_source energy_kwh co2_kg "
    "embodied_co2_kg electricity_usd cloud_usd_low cloud_usd_high steps step_seconds command "
    "not_held_joules not_held_kwh commit code peak_ram_bytes metric_sources gpu_use cpu_use "
    "peak_gpu_bytes shared_time slot_seconds run_gpu_use run_cpu_use";

std::string cell_of(std::string_view column, const Json& value) {
    if (value.is_string()) return value.get<std::string>();
    if (value.is_object()) {
        std::string pairs;
        for (const auto& [name, text] : value.items()) {
            pairs +=
                fmt::format("{}{}={}", pairs.empty() ? "" : " ", name, text.get<std::string>());
        }
        return pairs;
    }
    if (!value.is_number() || !std::isfinite(value.get<double>())) return "";
    if (column == "start" || column == "end") return utc_text(value.get<double>());
    return fmt::to_string(value.get<double>());
}

class Sheet {
public:
    Sheet() {
        for (const std::string_view name : split(usual_columns)) add_column(std::string(name));
    }

    void add_row(const Json& fields) {
        for (const char* group : {"parameters", "metrics"}) {
            if (!fields.contains(group)) continue;
            for (const auto& [name, value] : fields.at(group).items()) {
                const std::string column = fmt::format("{}.{}", group, name);
                add_column(column);
                set(column, value);
            }
        }
        for (const auto& [name, value] : fields.items()) set(name, value);
        ++rows_;
    }

    std::string text() {
        for (auto& [heading, cells] : columns_) cells.resize(rows_);
        return csv_text(columns_);
    }

private:
    void add_column(const std::string& name) {
        if (columns_.size() < most_columns && places_.try_emplace(name, columns_.size()).second) {
            columns_.push_back({name, {}});
        }
    }

    void set(const std::string& column, const Json& value) {
        const auto place = places_.find(column);
        if (place == places_.end()) return;
        std::vector<std::string>& cells = columns_[place->second].second;
        cells.resize(rows_);
        cells.push_back(cell_of(column, value));
    }

    CsvColumns columns_;
    std::map<std::string, std::size_t> places_;
    std::size_t rows_ = 0;
};

}  // namespace

std::string csv_report(const Report& report) {
    Sheet sheet;
    for (const RunCosts& costs : report.runs) {
        for (const JobId id : costs.jobs.ids()) {
            Json fields = job_fields(costs, id);
            fields["slots"] = costs.summary.jobs[id].job.slots;
            sheet.add_row(fields);
        }
        Json idle = energy_fields(costs.idle);
        idle.update({{"name", "(idle)"},
                     {"run", costs.summary.record.string()},
                     {"state", "idle"},
                     {"run_gpu_use", costs.use.gpu},
                     {"run_cpu_use", costs.use.cpu},
                     {"not_held_joules", costs.not_held.device_joules()},
                     {"not_held_kwh", costs.not_held.footprint().energy_kwh}});
        sheet.add_row(idle);
    }
    return sheet.text();
}

}  // namespace berth::analysis
