#include "runtime/reading/script_reader.hpp"

#include <algorithm>
#include <ctime>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/glob.hpp"
#include "base/process_tree.hpp"
#include "base/text.hpp"

namespace berth::runtime {
namespace {

// A shared file system pays for each look, so looks grow rarer as a file stays quiet or a job ages.
constexpr double pause_per_age = 0.1;
constexpr Seconds longest_pause_for_file = 5;
constexpr Seconds longest_pause_for_search = 30;
constexpr double pause_per_search_time = 300;

/// No script that writes an event file starts and ends sooner.
constexpr Seconds shortest_job_with_events = 0.5;

/// The rest waits for the next turn, so that the worker's other slots are not kept waiting.
constexpr Seconds longest_turn = 0.005;

/// Event files in several folders may have the same tags. Keras has a folder "validation", and
/// PyTorch's `add_scalars("acc", {"val": x})` makes one named "acc_val".
std::string name_in_folder(const std::string& tag, const std::string& folder) {
    std::string start = tag + "_";
    std::ranges::replace(start, '/', '_');
    if (folder.starts_with(start)) return folder;
    static const Words held_out = split("val valid validation test eval");
    return is_listed(folder, held_out) && tag != "epoch" ? folder + "/" + tag : tag;
}

}  // namespace

ScriptReader::ScriptReader(const RankPlan& plan, Time now)
    : rules_(plan.reading),
      patterns_(rules_.patterns.begin(), rules_.patterns.end()),
      reads_files_(plan.reads_files),
      cwd_(plan.cwd),
      job_dir_(plan.job_dir),
      report_(plan.log_stem + record::log_ending::report),
      started_(now),
      started_by_node_(static_cast<Time>(std::time(nullptr))) {
    if (reads_files_) follow_all(find_files(), now);
    for (Followed& old : followed_) old.file.pass_over_contents();
    if (!rules_.is_on) return;
    for (const char* ending : {record::log_ending::output, record::log_ending::errors}) {
        follow({plan.log_stem + ending, record::MetricSource::output}, now);
    }
    // The output is read first, so that its curves are known before a file's last values.
    std::ranges::rotate(followed_, followed_.end() - 2);
}

void ScriptReader::follow(const MetricFile& file, Time now) {
    const auto make_format = [this, source = file.source] {
        switch (source) {
            case record::MetricSource::tensorboard: return tensorboard_format();
            case record::MetricSource::csv: return csv_format();
            case record::MetricSource::json:
            case record::MetricSource::jsonl: return json_format(source);
            default: return text_format(source, patterns_);
        }
    };
    followed_.push_back({{file.path, make_format}, file.label, now});
}

void ScriptReader::follow_all(const std::vector<MetricFile>& files, Time now) {
    std::multimap<std::pair<std::filesystem::file_time_type, std::filesystem::path>, MetricFile>
        fresh;
    for (const MetricFile& file : files) {
        if (followed_.size() + fresh.size() >= most_files || !paths_.insert(file.path).second) {
            continue;
        }
        // A glob may lead to a file of the job's folder by another way.
        std::error_code gone;
        const std::filesystem::path real = canonical(file.path, gone);
        if (!gone && real != file.path && !paths_.insert(real).second) continue;
        fresh.emplace(std::pair(last_write_time(file.path, gone), file.path), file);
    }
    for (const auto& [age, file] : fresh) follow(file, now);
}

std::vector<MetricFile> ScriptReader::find_files() const {
    std::vector<MetricFile> files;
    if (rules_.is_on) files = metric_files_in(job_dir_);
    for (const std::string& glob : rules_.globs) {
        for (const std::string& start : {cwd_, job_dir_}) {
            const std::filesystem::path whole =
                std::filesystem::path(literal_in_glob(start)) / glob;
            std::ranges::move(metric_files_matching(whole), std::back_inserter(files));
        }
    }
    return files;
}

void ScriptReader::search(Time now) {
    const Seconds began = monotonic_seconds();
    std::vector<MetricFile> files = find_files();
    if (rules_.is_on && cwd_ != job_dir_ && now - started_ >= shortest_job_with_events) {
        std::ranges::move(
            event_files_under(cwd_, started_by_node_,
                              [this](int process) { return is_own_process(process); }),
            std::back_inserter(files));
    }
    follow_all(files, now);
    const Seconds pause =
        std::max(std::min(pause_per_age * (now - started_), longest_pause_for_search),
                 pause_per_search_time * (monotonic_seconds() - began));
    search_at_ = ended_process_ ? never : now + pause;
}

bool ScriptReader::is_own_process(int process) const {
    const std::string variables = read_system_file(folder_of(process) / "environ").value_or("");
    return process == ended_process_ ||
           variables.find("BERTH_REPORT=" + report_ + '\0') != std::string::npos;
}

void ScriptReader::note(const std::vector<ReportLine>& reported) {
    for (const ReportLine& line : reported) {
        if (line.step || line.seconds || line.collective_seconds) pace_.reset();
        for (const Metric& metric : line.metrics) choice_.note_reported(metric.name);
    }
}

void ScriptReader::note_end(int main_process) {
    ended_process_ = main_process;
    search_at_ = 0;
    for (Followed& followed : followed_) followed.due = 0;
}

void ScriptReader::read(Time now, std::vector<ReportLine>& lines) try {
    if (reads_files_ && now >= search_at_) search(now);
    const Seconds turn_ends = monotonic_seconds() + longest_turn;
    is_behind_ = false;
    for (Followed& followed : followed_) {
        if (followed.due > now) continue;
        read(followed, now, lines);
        // At the end each file is finished before the next, so that their values stay in order.
        is_behind_ |= followed.file.is_behind();
        if ((ended_process_ && is_behind_) || monotonic_seconds() > turn_ends) {
            is_behind_ = true;
            break;
        }
    }
    const bool is_last = ended_process_ && !is_behind_;
    if (is_last) choice_.finish(lines);
    if (is_behind_ || !pace_) return;
    if (std::optional<ReportLine> steps = pace_->take(is_last)) lines.push_back(std::move(*steps));
} catch (const std::exception& error) {
    warning_ = fmt::format("no more metrics are read from {}: {}", job_dir_, error.what());
    followed_.clear();
    reads_files_ = is_behind_ = false;
}

void ScriptReader::read(Followed& followed, Time now, std::vector<ReportLine>& lines) {
    Findings found = followed.file.read(now, ended_process_.has_value());
    const std::string folder =
        found.readings.empty()
            ? ""
            : as_metric_name(followed.file.path().parent_path().filename().native());
    for (Values& reading : found.readings) {
        if (reading.source == record::MetricSource::tensorboard) {
            for (Metric& metric : reading.metrics) {
                metric.name = name_in_folder(metric.name, folder);
            }
        }
        choice_.add(reading, followed.label, lines);
    }
    for (const Count& count : found.counts) {
        if (pace_) pace_->add(count, now);
    }

    constexpr Seconds shortest_pause = 0.1;
    if (!found.readings.empty() || !found.counts.empty()) followed.changed_at = now;
    const Seconds pause = followed.label.empty() ? 0 : pause_per_age * (now - followed.changed_at);
    followed.due =
        ended_process_ ? never : now + std::clamp(pause, shortest_pause, longest_pause_for_file);
    if (followed.file.is_behind()) followed.due = now;

    // A job that only passes data along has no metrics to miss.
    has_found_values_ |= !found.readings.empty();
    if (has_found_values_ && followed.file.has_left_some_unread() &&
        !std::exchange(has_warned_, true)) {
        warning_ = fmt::format(
            "{}: it grows by over {} KiB a second, so only parts of it are read for metrics",
            followed.file.path().string(), FollowedFile::bytes_per_second / 1024);
    }
}

}  // namespace berth::runtime
