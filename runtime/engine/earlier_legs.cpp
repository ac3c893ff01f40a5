#include "runtime/engine/earlier_legs.hpp"

#include <utility>

#include <fmt/format.h>

#include "runtime/process/saver.hpp"

namespace berth::runtime {
namespace {

void await_savers(Allocation& allocation, const record::RunState& past,
                  const record::RunFolder& folder, const std::function<void(Notice)>& notify) {
    bool has_told = false;
    for (const record::JobHistory& job : past.jobs) {
        if (!job.last_attempt || job.last_attempt->state != JobState::interrupted) continue;
        const int attempt = job.last_attempt->attempt;
        for (std::size_t rank = 0; std::cmp_less(rank, job.row.slots); ++rank) {
            SaverWatch saver(folder.log_stem(job.row.folder, attempt, rank));
            while (saver.is_saving() && !allocation.stop_request()) {
                if (!std::exchange(has_told, true)) {
                    notify({"waiting for the last leg's jobs to use their grace"});
                }
                std::ignore = allocation.poll(never);
            }
        }
    }
}

}  // namespace

void end_earlier_legs(Allocation& allocation, const record::RunState& past,
                      const record::RunFolder& folder, const std::function<void(Notice)>& notify) {
    if (past.legs.empty()) return;
    await_savers(allocation, past, folder, notify);
    std::vector<std::string> marks;
    for (const record::RunRow& leg : past.legs) marks.push_back(leg.mark);
    if (const std::size_t count =
            allocation.workers().end_leftovers(Trail::of_legs(marks, folder.root));
        count > 0) {
        notify({fmt::format("ended {} {} that the run had left behind", count,
                            count == 1 ? "process" : "processes")});
    }
}

}  // namespace berth::runtime
