#include "runtime/workers/failure_detector.hpp"

#include <algorithm>

namespace berth::runtime {
namespace {

constexpr Seconds look_period = 0.05;

}  // namespace

void FailureDetector::allow_silences_of(Seconds longest) {
    longest_silence_ = longest;
    for (const WorkerId worker : deadlines_.ids()) note_life(worker);
}

void FailureDetector::note_life(WorkerId worker) {
    if (deadlines_[worker] != never) deadlines_[worker] = now_ + longest_silence_;
}

std::vector<WorkerId> FailureDetector::overdue() {
    now_ = clock_.read();
    if (now_ < next_look_) return {};
    next_look_ = now_ + look_period;
    std::vector<WorkerId> silent;
    for (const WorkerId worker : deadlines_.ids()) {
        if (deadlines_[worker] < now_) silent.push_back(worker);
    }
    return silent;
}

}  // namespace berth::runtime
