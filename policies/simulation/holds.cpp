#include "policies/simulation/holds.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "policies/accounting/footprint.hpp"

namespace berth {
namespace {

/// A held job is to meet its deadline even if all that follows its release takes this much longer.
constexpr double safety_margin = 0.1;

/// Less than this share of the carbon of the jobs that are held is within the estimates' error.
constexpr double least_saving = 0.01;

/// Bounds on the search: jobs simulated in all, shifts tried for a block, and those simulated.
constexpr std::size_t most_jobs_simulated = 100'000;
constexpr std::size_t most_shifts_priced = 2000;
constexpr std::size_t most_shifts_simulated = 3;

using Block = std::vector<std::size_t>;

/// Times count from now.
struct Schedule {
    std::vector<Interval> runs;
    std::vector<double> added_watts;  ///< Above the idle power of the job's slots.
    std::size_t left_out = 0;         ///< By the time limit.
};

class HoldSearch {
public:
    HoldSearch(const HoldingGround& ground, std::vector<JobRequest> requests)
        : ground_(ground), policy_(ground.policy), requests_(std::move(requests)) {
        policy_.gives_reasons = false;
        for (const SlotPower& slot : ground.power) idle_watts_ += slot.idle_watts;
        for (JobRequest& request : requests_) {
            request.checkpoints = false;
            if (request.deadline != never) {
                last_deadline_ = std::max(last_deadline_, request.deadline);
            }
        }
        schedule_ = simulated(0);
        unheld_at_worst_ = simulated(last_deadline_);
    }

    HoldPlan run() {
        HoldPlan plan{.grams_if_none = grams_of(schedule_)};
        if (!ground_.grams_per_kwh.is_constant()) {
            for (const Block& block : blocks()) improve(block);
        }
        plan.grams = grams_of(schedule_);
        for (std::size_t job = 0; job < requests_.size(); ++job) {
            plan.holds.push_back(requests_[job].hold);
            if (requests_[job].estimate && schedule_.runs[job].end > requests_[job].deadline) {
                plan.late.push_back(id_at<JobId>(job));
            }
        }
        return plan;
    }

private:
    /// A job with no estimate takes `unknown_work`: none when counting what a hold saves, and all
    /// the time there is when asking whether it is safe.
    Schedule simulated(Seconds unknown_work) {
        jobs_simulated_ += requests_.size();
        std::vector<SimulatedJob> jobs;
        jobs.reserve(requests_.size());
        for (const JobRequest& request : requests_) {
            jobs.push_back({request, 0, request.estimate.value_or(unknown_work)});
        }
        Schedule schedule{.added_watts = std::vector<double>(jobs.size())};
        const auto note = [&](Time /*now*/, const StartAttempt& start) {
            for (const SlotId slot : start.slots) {
                const SlotPower& power = ground_.power[slot];
                schedule.added_watts[index_of(start.job)] += power.busy_watts - power.idle_watts;
            }
        };
        for (const JobOutcome& outcome :
             simulate({ground_.model, ground_.model, policy_, std::nullopt, note}, jobs)) {
            // One that ended in an earlier leg, or is left for a later one, does not run.
            schedule.runs.push_back(
                outcome.start == never ? Interval{} : Interval{outcome.start, outcome.finish});
            schedule.left_out += outcome.was_left ? 1 : 0;
        }
        return schedule;
    }

    [[nodiscard]] double grams_of(double watts, Time start, Time end) const {
        return watts * ground_.grams_per_kwh.integral({ground_.now + start, ground_.now + end}) /
               joules_per_kwh;
    }

    [[nodiscard]] double grams_of(const Schedule& schedule, const Block& jobs,
                                  Seconds shift) const {
        double grams = 0;
        for (const std::size_t job : jobs) {
            const Interval& run = schedule.runs[job];
            grams += grams_of(schedule.added_watts[job], run.start + shift, run.end + shift);
        }
        return grams;
    }

    [[nodiscard]] double grams_of(const Schedule& schedule) const {
        double grams =
            grams_of(idle_watts_, 0, std::ranges::max(schedule.runs, {}, &Interval::end).end);
        for (std::size_t job = 0; job < requests_.size(); ++job) {
            grams += grams_of(schedule.added_watts[job], schedule.runs[job].start,
                              schedule.runs[job].end);
        }
        return grams;
    }

    [[nodiscard]] std::vector<Block> blocks() const {
        Block all;
        std::map<Seconds, Block> by_deadline;
        for (std::size_t job = 0; job < requests_.size(); ++job) {
            if (!requests_[job].estimate || requests_[job].deadline == never ||
                requests_[job].past.outcome) {
                continue;
            }
            all.push_back(job);
            by_deadline[requests_[job].deadline].push_back(job);
        }
        std::vector<Block> blocks;
        if (by_deadline.size() > 1) blocks.push_back(all);
        for (const auto& [deadline, block] : by_deadline) {
            if (block.size() > 1) blocks.push_back(block);
        }
        for (const std::size_t job : all) blocks.push_back({job});
        return blocks;
    }

    /// The times at which to release the block, from the one that looks best. The looks take no
    /// account of jobs that stand in each other's way.
    [[nodiscard]] std::vector<Time> promising_releases(const Block& block) const {
        Interval span{never, 0};
        for (const std::size_t job : block) {
            const Interval& run = schedule_.runs[job];
            span = {std::min(span.start, run.start), std::max(span.end, run.end)};
        }
        Time latest = never;
        for (const std::size_t job : block) {
            const Time due =
                std::min(requests_[job].deadline, policy_.cutoff_for(requests_[job].grace));
            latest = std::min(latest,
                              due - (1 + safety_margin) * (schedule_.runs[job].end - span.start));
        }
        if (latest <= 0) return {};
        Time others_end = 0;
        for (std::size_t job = 0; job < requests_.size(); ++job) {
            if (std::ranges::binary_search(block, job)) continue;
            others_end = std::max(others_end, schedule_.runs[job].end);
        }

        // Rounding must not make the last of them miss the margin.
        const std::vector<Time> starts = ground_.grams_per_kwh.turning_starts(
            {ground_.now, ground_.now + 0.9999 * latest}, span.length());
        std::multimap<double, Time> by_grams;
        for (std::size_t i = 0; i < starts.size(); i += 1 + starts.size() / most_shifts_priced) {
            const Time release = starts[i] - ground_.now;
            const double grams =
                grams_of(schedule_, block, release - span.start) +
                grams_of(idle_watts_, 0, std::max(others_end, release + span.length()));
            if (!std::isnan(grams)) by_grams.emplace(grams, release);
        }
        std::vector<Time> releases;
        for (const auto& [grams, release] : by_grams) {
            if (releases.size() < most_shifts_simulated) releases.push_back(release);
        }
        return releases;
    }

    /// Every held job is in time, and no other is made late.
    bool is_safe() {
        const Schedule at_worst = simulated(last_deadline_);
        for (std::size_t job = 0; job < requests_.size(); ++job) {
            const JobRequest& request = requests_[job];
            const Time end = at_worst.runs[job].end;
            const bool is_late =
                request.hold > 0 ? end + safety_margin * (end - request.hold) > request.deadline
                                 : end > std::max(request.deadline, unheld_at_worst_.runs[job].end);
            if (is_late) return false;
        }
        return true;
    }

    void improve(const Block& block) {
        if (jobs_simulated_ > std::max(most_jobs_simulated, 4 * requests_.size())) return;
        const double to_beat = grams_of(schedule_) - least_saving * grams_of(schedule_, block, 0);
        const std::vector<JobRequest> before = requests_;
        for (const Time release : promising_releases(block)) {
            for (const std::size_t job : block) requests_[job].hold = release;
            Schedule shifted = simulated(0);
            if (grams_of(shifted) < to_beat && shifted.left_out == 0 && is_safe()) {
                schedule_ = std::move(shifted);
                return;
            }
        }
        requests_ = before;
    }

    const HoldingGround& ground_;
    Policy policy_;
    std::vector<JobRequest> requests_;
    double idle_watts_ = 0;
    Seconds last_deadline_ = 0;
    std::size_t jobs_simulated_ = 0;
    Schedule schedule_;
    Schedule unheld_at_worst_;
};

}  // namespace

HoldPlan plan_holds(const HoldingGround& ground, std::vector<JobRequest> requests) {
    return HoldSearch(ground, std::move(requests)).run();
}

}  // namespace berth
