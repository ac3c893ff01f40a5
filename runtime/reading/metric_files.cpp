#include "runtime/reading/metric_files.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <deque>

#include "base/glob.hpp"
#include "base/text.hpp"
#include "runtime/reading/reading.hpp"

namespace berth::runtime {
namespace {

constexpr std::size_t most_entries_seen = 5000;
constexpr std::size_t most_entries_a_folder = 1000;
constexpr int deepest_folder = 6;

record::MetricSource kind_of(const std::filesystem::path& path) {
    const std::string ending = lower_case(path.extension().string());
    if (path.filename().string().find("tfevents") != std::string::npos) {
        return record::MetricSource::tensorboard;
    }
    if (ending == ".csv" || ending == ".tsv") return record::MetricSource::csv;
    if (ending == ".jsonl" || ending == ".ndjson") return record::MetricSource::jsonl;
    return ending == ".json" ? record::MetricSource::json : record::MetricSource::log;
}

/// Predictions and data come in the same formats, so a name must say that it is none of those.
bool is_named_like_metrics(const std::filesystem::path& path) {
    static const Words words = split(
        "metric metrics result results history progress score scores summary stats log logs "
        "scalars "
        "state eval evaluation");
    const record::MetricSource kind = kind_of(path);
    if (kind == record::MetricSource::log) return false;
    const std::string stem = lower_case(path.stem().string());
    const Words parts = split(stem, "_-. 0123456789");
    return kind == record::MetricSource::tensorboard ||
           (!parts.empty() && (is_listed(parts.back(), words) || parts.front() == "metrics"));
}

MetricFile metric_file(const std::filesystem::path& path, const std::filesystem::path& top) {
    static const RE2 numbers(R"([-_.]?\d+)", RE2::Latin1);
    const record::MetricSource kind = kind_of(path);
    const std::filesystem::path folder = path.parent_path();
    std::string label = folder.filename();
    if (kind != record::MetricSource::tensorboard) {
        label = folder == top ? path.stem().string() : label + "/" + path.stem().string();
    }
    label = as_metric_name(label);
    RE2::GlobalReplace(&label, numbers, "");
    return {path, kind, label.empty() ? "other" : label};
}

/// A checkpoint's trainer_state.json is an old copy of what is beside it.
bool may_hold_metrics(const std::string& folder) {
    return !folder.starts_with('.') && !folder.starts_with("checkpoint") && folder != "wandb";
}

}  // namespace

std::vector<MetricFile> metric_files_in(const std::filesystem::path& folder) {
    std::vector<MetricFile> files;
    std::deque<std::pair<std::filesystem::path, int>> waiting{{folder, 0}};
    for (std::size_t seen = 0; !waiting.empty() && seen < most_entries_seen; waiting.pop_front()) {
        const auto& [here, depth] = waiting.front();
        std::error_code gone;
        const std::size_t last = seen + most_entries_a_folder;
        for (std::filesystem::directory_iterator entry(here, gone), end;
             entry != end && seen < last; entry.increment(gone), ++seen) {
            if (entry->is_symlink(gone)) continue;
            const std::filesystem::path& path = entry->path();
            if (!entry->is_directory(gone)) {
                if (is_named_like_metrics(path)) files.push_back(metric_file(path, folder));
            } else if (depth < deepest_folder && may_hold_metrics(path.filename())) {
                waiting.emplace_back(path, depth + 1);
            }
        }
    }
    return files;
}

std::vector<MetricFile> metric_files_matching(const std::string& glob) {
    std::vector<std::filesystem::path> paths = paths_matching(glob);
    paths.resize(std::min(paths.size(), most_entries_a_folder));
    std::vector<MetricFile> files;
    for (const std::filesystem::path& path : paths) {
        if (std::error_code gone; !is_directory(path, gone)) {
            files.push_back(metric_file(path, path.parent_path()));
        } else if (files.size() < most_entries_seen) {
            std::ranges::move(metric_files_in(path), std::back_inserter(files));
        }
    }
    return files;
}

std::vector<MetricFile> event_files_under(const std::filesystem::path& cwd, Time since,
                                          const std::function<bool(int)>& is_own) {
    static const RE2 name(R"(events\.out\.tfevents\.(\d+)\.(.+)\.(\d+)\.\d+(?:\.v2)?)",
                          RE2::Latin1);
    std::array<char, HOST_NAME_MAX + 1> own_host{};
    gethostname(own_host.data(), own_host.size() - 1);
    std::vector<MetricFile> files;
    for (const char* folders : {"/*logs/*", "/*logs/*/version_*", "/runs/*", "/runs/*/*"}) {
        for (const std::filesystem::path& path :
             paths_matching(literal_in_glob(cwd.string()) + folders + "/events.out.tfevents.*")) {
            Time made = 0;
            std::string host;
            int process = 0;
            if (RE2::FullMatch(path.filename().string(), name, &made, &host, &process) &&
                made + 1 >= since && host == own_host.data() && is_own(process)) {
                files.push_back(metric_file(path, cwd));
            }
        }
    }
    return files;
}

}  // namespace berth::runtime
