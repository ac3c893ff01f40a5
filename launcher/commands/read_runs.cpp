#include "launcher/commands/read_runs.hpp"

#include <malloc.h>

#include <map>

#include <fmt/format.h>

#include "analysis/text/csv.hpp"
#include "launcher/terminal/console.hpp"
#include "record/folder/folder_access.hpp"

namespace berth::launcher {

std::vector<analysis::RunCosts> read_runs(const std::vector<std::string>& paths,
                                          const analysis::Site& overrides, analysis::Steps steps) {
#ifdef __GLIBC__
    // Each block of a table takes buffers of a megabyte or so. Were they given back to the kernel
    // every time, as suits a run that lasts a week, that would be a third of the time.
    mallopt(M_MMAP_THRESHOLD, 1 << 24);
    mallopt(M_TRIM_THRESHOLD, 1 << 25);
#endif
    std::vector<analysis::RunCosts> runs;
    runs.reserve(paths.size());
    std::map<std::pair<std::string, Time>, std::size_t> places;
    for (const std::string& path : paths) {
        const record::RecordReader record(path);
        for (const std::string& warning : record.warnings()) print_warning(warning);
        analysis::RunCosts costs = analysis::costs_of(record, overrides, {}, steps);

        const record::RunRow& first_leg = *costs.summary.legs.begin();
        const auto [place, is_new] =
            places.try_emplace({first_leg.host, first_leg.start}, runs.size());
        if (is_new) {
            runs.push_back(std::move(costs));
            continue;
        }
        analysis::RunCosts& copy = runs[place->second];
        print_warning(fmt::format("{} is the same run as {}, and is counted once", path,
                                  copy.summary.record.string()));
        if (costs.summary.run.end > copy.summary.run.end) copy = std::move(costs);
    }
    return runs;
}

void write_about_runs(std::span<const analysis::RunCosts> runs, const std::filesystem::path& file,
                      std::string_view text) {
    const std::filesystem::path folder = absolute(file).parent_path();
    for (const analysis::RunCosts& costs : runs) {
        record::withhold_from_new_files(record::withheld_by(costs.summary.record, folder));
    }
    analysis::write_file(file, text);
}

}  // namespace berth::launcher
