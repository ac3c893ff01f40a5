#pragma once

#include "runtime/engine/controller.hpp"
#include "runtime/engine/serving/service_spec.hpp"

namespace berth::runtime {

/// Follows a batch's progress, estimates its end, and says when either is worth telling.
class BatchWatch {
public:
    BatchWatch(const BatchSpec& spec, Time now)
        : requests_(spec.requests), latest_(spec.at_start), start_(now) {}

    void add(const BatchProgressed& progress, Time now);

    /// For each variant, the requests that have no result yet.
    [[nodiscard]] const std::vector<std::size_t>& left() const { return latest_.left; }
    [[nodiscard]] bool is_complete() const { return count_left() == 0; }
    [[nodiscard]] bool has_only_errors() const { return latest_.errors == requests_; }

    /// Both come less often as the batch ages.
    [[nodiscard]] bool is_row_due(Time now);
    [[nodiscard]] bool is_notice_due(Time now);

    void describe_in(record::ServiceRow& row, Time now) const;

private:
    [[nodiscard]] std::size_t count_left() const;

    /// In bytes of prompts, with an allowance for each answer.
    [[nodiscard]] double work_left() const;

    std::size_t requests_;
    BatchProgressed latest_;
    Time start_;
    double work_at_start_ = work_left();

    /// From the leg's first results on, so that the time to load the models is left out.
    Time timed_from_ = never;
    double work_then_ = 0;

    Time row_at_ = 0;
    Time notice_at_ = 0;
};

}  // namespace berth::runtime
