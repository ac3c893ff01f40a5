// Reads what a script says without knowing of berth: its output, and the files that it writes.
//
//   output ─┐                          ┌─ readings ─► SourceChoice ─┐
//           ├─► FollowedFile ─► Format ┤                            ├─► report lines
//   files ──┘                          └─ counts ───► Pace ─────────┘
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/jobs/contract.hpp"
#include "runtime/reading/followed_file.hpp"
#include "runtime/reading/metric_files.hpp"
#include "runtime/reading/pace.hpp"
#include "runtime/reading/source_choice.hpp"

namespace berth::runtime {

class ScriptReader {
public:
    static constexpr std::size_t most_files = 1000;

    /// Make it before the rank starts. What its files hold by then is another attempt's.
    ScriptReader(const RankPlan& plan, Time now);
    ScriptReader(const ScriptReader&) = delete;
    ScriptReader& operator=(const ScriptReader&) = delete;
    ~ScriptReader() = default;

    /// Call with what the rank has reported, before `read`. A report wins over all that is read.
    void note(const std::vector<ReportLine>& reported);

    /// Call when no process of the rank is left.
    void note_end(int main_process);

    /// Adds the next lines, a bounded number at a time. A fault in reading ends only the reading.
    void read(Time now, std::vector<ReportLine>& lines);

    /// Whether the last `read` left more that may be read at once.
    [[nodiscard]] bool is_behind() const { return is_behind_; }

    [[nodiscard]] std::optional<std::string> take_warning() {
        return std::exchange(warning_, std::nullopt);
    }

private:
    struct Followed {
        FollowedFile file;
        std::string label;
        Time changed_at = 0;
        Time due = 0;
    };

    void follow(const MetricFile& file, Time now);
    void follow_all(const std::vector<MetricFile>& files, Time now);
    [[nodiscard]] std::vector<MetricFile> find_files() const;
    void search(Time now);
    [[nodiscard]] bool is_own_process(int process) const;
    void read(Followed& followed, Time now, std::vector<ReportLine>& lines);

    ReadingRules rules_;
    std::vector<CompiledPattern> patterns_;
    bool reads_files_;
    std::string cwd_;
    std::string job_dir_;
    std::string report_;
    Time started_;
    Time started_by_node_;  ///< On this node's own clock, as the names of event files are.

    std::vector<Followed> followed_;
    std::set<std::filesystem::path> paths_;
    Time search_at_ = 0;
    std::optional<int> ended_process_;
    SourceChoice choice_;
    std::optional<Pace> pace_{std::in_place};  ///< None once the rank has reported a step itself.
    bool is_behind_ = false;
    bool has_found_values_ = false;
    bool has_warned_ = false;
    std::optional<std::string> warning_;
};

}  // namespace berth::runtime
