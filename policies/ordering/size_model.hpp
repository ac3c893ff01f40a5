// Learns how long jobs take, from those that have finished and from those that have not.
//
// Age is cut into bands that each end √2 times later than the last. As in Kaplan and Meier's
// estimate, a band's hazard is its completions over the jobs that were at risk in it, so a job that
// is still running, or was killed, counts as far as it got. Few jobs say little, so the hazard of a
// kind at one width leans on that of the kind, which leans on that of all jobs, which leans on a
// heavy tail. With no data at all, the ranks therefore serve the youngest job first.
#pragma once

#include <map>
#include <vector>

#include "policies/core/ids.hpp"
#include "policies/core/time.hpp"

namespace berth {

/// Jobs that are expected to take about equally long.
struct SizeGroup {
    KindId kind{};
    std::size_t ranks = 1;

    friend auto operator<=>(const SizeGroup&, const SizeGroup&) = default;
};

/// A job of an earlier run. `work` is its size if it `finished`, and else how far it got.
struct SizeSample {
    SizeGroup group;
    Seconds work = 0;
    bool finished = true;
};

class SizeModel {
public:
    /// Nothing can be gained by telling apart sizes below `quantum`, the least that a job runs for.
    explicit SizeModel(Seconds quantum) : quantum_(quantum) {}

    void note_progress(const SizeGroup& group, Seconds from, Seconds to);
    void note_completion(const SizeGroup& group, Seconds work);

    /// `rank` and `mean_size` keep their answers, whatever is noted, until this is called.
    void refresh() { forget_forecasts_from(0); }

    /// A group's forecast is made when it is first needed. These two take back the latest ones.
    [[nodiscard]] std::size_t forecast_count() const { return forecast_order_.size(); }
    void forget_forecasts_from(std::size_t count);

    /// The Gittins rank at the start of the age's band, for a job that can be preempted.
    [[nodiscard]] Seconds rank(const SizeGroup& group, Seconds age);

    /// The rank of a job that cannot be preempted: its mean size, counted only up to the longest
    /// that any job has been seen to run.
    [[nodiscard]] Seconds mean_size(const SizeGroup& group) { return forecast_of(group).mean_size; }

    /// The mean work of the jobs that have finished; `quantum` at least.
    [[nodiscard]] Seconds typical_size() const;

private:
    struct Band {
        double completions = 0;
        double at_risk = 0;  ///< The jobs at risk, in whole crossings of the band.
    };
    using Bands = std::vector<Band>;
    struct Forecast {
        std::vector<Seconds> ranks;
        Seconds mean_size = 0;
    };

    [[nodiscard]] double position_of(Seconds age) const;
    [[nodiscard]] Seconds start_of(std::size_t band) const;
    void add(const SizeGroup& group, std::size_t band, Band amount);
    [[nodiscard]] const Forecast& forecast_of(const SizeGroup& group);

    Seconds quantum_;
    Bands of_all_;
    std::map<SizeGroup, Bands> of_group_;  ///< A group of 0 ranks is a kind at any width.
    std::map<SizeGroup, Forecast> forecasts_;
    std::vector<SizeGroup> forecast_order_;
    Seconds finished_work_ = 0;
    double finished_jobs_ = 0;
};

}  // namespace berth
