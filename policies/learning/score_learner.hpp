// Learns slots' scores from the compute times of the ranks that run on them.
//
// A rank's time is its job's baseline x its slot's score, so something must give that baseline:
// the job's other ranks, or else its siblings, or else its own past. What is left over is evidence
// about the slot. Small amounts are averaged. A large one that comes twice running is a change,
// and is believed at once, unless the slowness then follows the job to another slot. What is not
// seen again fades, so that a slot that was shunned gets another chance; the longer it was seen
// for, the slower it fades.
//
// Baselines and scores are logarithms here.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "policies/cluster/scores.hpp"
#include "policies/learning/observations.hpp"

namespace berth {

class ScoreLearner {
public:
    explicit ScoreLearner(Scores priors) : priors_(std::move(priors)) {}

    [[nodiscard]] const Scores& priors() const { return priors_; }

    /// `observe` and `fade` return the scores that have moved enough to matter.
    [[nodiscard]] std::vector<Rescored> observe(Time now, const StepSample& sample);
    [[nodiscard]] std::vector<Rescored> fade(Time now);

    /// Drops the job's baseline, which says nothing about its next attempt.
    void forget(JobId job) { baselines_.erase(job); }

private:
    struct Track {
        double prior = 0;
        double level = 0;
        double published = 0;
        double samples = 1;  ///< How many samples `level` rests on.
        Time first_seen = never;
        Time last_seen = -never;
        Time faded_to = never;
        double held_surprise = 0;
        bool is_named_slow = false;
        bool is_borrowed = false;  ///< The level comes from what another class saw of the slot.

        [[nodiscard]] Seconds half_life() const;
    };
    struct Baseline {
        double own = 0;
        ClassId job_class{};
        std::uint32_t phase = 0;

        // The remaining members are for a job of one rank.
        SlotId slot{};
        bool is_unlike_siblings = false;
        /// `own` was checked against siblings or a change, so a surprise is the slot's.
        bool is_anchored = false;
        std::optional<double> level_before_blame;
    };
    struct Sibling {
        JobId job{};
        std::vector<std::uint32_t> point;
        double baseline = 0;
        std::uint32_t phase = 0;
    };

    Track& track(ClassId job_class, SlotId slot);
    void observe_gang(Time now, const StepSample& sample, std::vector<Rescored>& changes);
    void observe_alone(Time now, const StepSample& sample, std::vector<Rescored>& changes);
    Baseline& lone_baseline(Time now, const StepSample& sample, double residual,
                            std::vector<Rescored>& changes);
    [[nodiscard]] std::optional<double> siblings_baseline(const StepSample& sample);
    void note_sibling(const StepSample& sample, double baseline);
    bool weigh(Time now, ClassId job_class, SlotId slot, double surprise,
               std::vector<Rescored>& changes);
    void share_with_other_classes(Time now, ClassId job_class, SlotId slot,
                                  std::vector<Rescored>& changes);
    void publish(ClassId job_class, SlotId slot, SlotVerdict verdict,
                 std::vector<Rescored>& changes);

    Scores priors_;
    std::map<std::pair<ClassId, SlotId>, Track> tracks_;
    std::map<JobId, Baseline> baselines_;
    std::map<std::tuple<KindId, std::size_t, ClassId, DeviceId>, std::deque<Sibling>> siblings_;
    Time faded_to_ = -never;
};

}  // namespace berth
