#include "launcher/config/job_tally.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "launcher/config/sweep.hpp"
#include "launcher/config/toml_limits.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_job_tables = 100'000;
constexpr std::size_t most_member_values = 8'000'000;
constexpr std::size_t most_command_bytes = std::size_t{256} << 20U;
constexpr std::size_t most_csv_bytes = std::size_t{128} << 20U;

double most_uses_of_one(const std::vector<std::string>& parameters,
                        const std::vector<std::string>& placeholders) {
    std::size_t most = 0;
    for (const std::string& parameter : parameters) {
        most = std::max(most, std::ranges::equal_range(placeholders, parameter).size());
    }
    return static_cast<double>(most);
}

}  // namespace

void JobTally::add(const JobSection& job, const Sweep& sweep,
                   const std::vector<std::string>& placeholders) {
    const auto extent_of = [&](std::string_view key) {
        const std::optional<Setting> setting = job.find(key);
        return setting ? setting->extent() : Setting::Extent{};
    };
    const auto require = [&](double sum, std::size_t most, std::string_view what) {
        if (sum <= static_cast<double>(most)) return;
        job.reject(job.where(), fmt::format("takes the run past the limit of {}", what));
    };
    const SweepSize size = sweep.size();
    jobs += size.points;
    name_bytes += size.bytes + size.points * static_cast<double>(job.name().size());
    values +=
        size.points * (static_cast<double>(sweep.parameters().size()) + extent_of("after").values +
                       extent_of("after_any").values + extent_of("for_each").values);
    command_bytes += size.points * (extent_of("command").bytes + extent_of("args").bytes) +
                     size.bytes * most_uses_of_one(sweep.parameters(), placeholders);
    csv_bytes += sweep.csv_bytes();

    require(name_bytes, most_name_bytes,
            fmt::format("{} MiB for its jobs' names; shorten the name, or sweep fewer values",
                        most_name_bytes >> 20U));
    require(values, most_member_values,
            fmt::format("{} for its jobs' swept values and names in after; sweep fewer",
                        most_member_values));
    require(command_bytes, most_command_bytes,
            fmt::format("{} MiB for its jobs' commands; move a long command into a script",
                        most_command_bytes >> 20U));
    require(csv_bytes, most_csv_bytes,
            fmt::format("{} MiB of CSV files, counted for each job that names one; trim them",
                        most_csv_bytes >> 20U));
}

void require_job_tables_within_limits(const Setting& root) {
    const std::optional<Setting> jobs = root.find("job");
    if (!jobs) return;
    const std::vector<Setting> tables = jobs->items();
    if (tables.size() > most_job_tables) {
        tables[most_job_tables].where().reject(fmt::format(
            "the file is past the limit of {} [[job]] tables; write jobs that are alike as a sweep",
            most_job_tables));
    }
    const std::optional<Setting> defaults = root.find("defaults");
    if (!defaults) return;
    const Setting::Extent own = jobs->extent();
    const Setting::Extent each = defaults->extent();
    const auto count = static_cast<double>(tables.size());
    if (own.values + count * each.values > most_toml_values ||
        own.bytes + count * each.bytes > largest_text_file) {
        defaults->where().reject(fmt::format(
            "[defaults], copied to each of {} jobs, takes the file past the limit of {} values or "
            "{} MiB; write jobs that are alike as a sweep",
            tables.size(), most_toml_values, largest_text_file >> 20U));
    }
}

}  // namespace berth::launcher
