#include "runtime/engine/serving/batch_watch.hpp"

#include <algorithm>
#include <numeric>

namespace berth::runtime {

std::size_t BatchWatch::count_left() const {
    return std::accumulate(latest_.left.begin(), latest_.left.end(), latest_.unserved);
}

double BatchWatch::work_left() const {
    constexpr double bytes_like_an_answer = 4000;
    return latest_.bytes_left + bytes_like_an_answer * static_cast<double>(count_left());
}

void BatchWatch::add(const BatchProgressed& progress, Time now) {
    constexpr Seconds before_the_first_notice = 2;
    const bool has_moved = progress.left != latest_.left;
    latest_ = progress;
    if (!has_moved || timed_from_ != never) return;
    timed_from_ = now;
    work_then_ = work_left();
    notice_at_ = now + before_the_first_notice;
}

bool BatchWatch::is_row_due(Time now) {
    if (now < row_at_) return false;
    row_at_ = now + std::clamp((now - start_) / 100, 0.5, 30.0);
    return true;
}

bool BatchWatch::is_notice_due(Time now) {
    if (timed_from_ == never || now < notice_at_) return false;
    notice_at_ = now + std::clamp((now - timed_from_) / 5, 5.0, 600.0);
    return true;
}

void BatchWatch::describe_in(record::ServiceRow& row, Time now) const {
    row.batch_requests = static_cast<std::int64_t>(requests_);
    row.batch_done = static_cast<std::int64_t>(requests_ - count_left());
    row.batch_errors = static_cast<std::int64_t>(latest_.errors);
    // Until there are more than the first results, the time to load must count too.
    const bool is_timed = work_then_ > work_left();
    const double done = (is_timed ? work_then_ : work_at_start_) - work_left();
    const Seconds spent = now - (is_timed ? timed_from_ : start_);
    row.batch_ends_at = done > 0 ? now + spent * work_left() / done : unknown;
}

}  // namespace berth::runtime
