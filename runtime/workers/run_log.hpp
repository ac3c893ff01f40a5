#pragma once

#include <functional>

#include "record/storage/recorder.hpp"
#include "runtime/workers/renumbering.hpp"

namespace berth::runtime {

/// One leg's rows, on their way into the record.
class RunLog {
public:
    explicit RunLog(const record::RunFolder& folder, record::RunState* past = nullptr);

    [[nodiscard]] Renumbering& numbering() { return numbering_; }
    [[nodiscard]] const std::vector<std::string>& earlier_metrics() const {
        return earlier_metrics_;
    }

    /// With the leg's own ids.
    void add(record::Row row);
    /// With the record's ids, for what belongs to an earlier leg.
    void amend(const record::Row& row);
    /// A row that a later one revises unless the run is killed first. Watchers are not shown it.
    void add_provisional(record::Row row);
    void watch(std::function<void(const record::Row&)> watcher) {
        watchers_.push_back(std::move(watcher));
    }

    bool flush() { return recorder_.flush(); }
    void check_folder() { recorder_.check_folder(); }
    [[nodiscard]] std::optional<std::string> fault() const { return recorder_.fault(); }
    [[nodiscard]] std::vector<std::string> take_warnings() { return recorder_.take_warnings(); }
    void start_publishing() { recorder_.start_publishing(); }
    void publish_soon() { recorder_.publish_soon(); }
    void finish() { recorder_.finish(); }

private:
    record::Recorder recorder_;
    Renumbering numbering_;
    std::vector<std::string> earlier_metrics_;
    std::vector<std::function<void(const record::Row&)>> watchers_;
};

}  // namespace berth::runtime
