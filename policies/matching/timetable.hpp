// Plans jobs onto unlike slots, which decides their order and their places together. Each slot has
// a list of jobs. Two neighbours in a list that gain by sharing the slot run side by side. A gang
// is in the lists of as many slots as it needs, and its ranks are not made to start together.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "policies/core/random.hpp"
#include "policies/core/time.hpp"
#include "policies/placement/demand.hpp"

namespace berth {

/// A tier is a set of slots that are alike to every job. A set of tiers has a bit for each.
using TierSet = std::uint64_t;
inline constexpr std::size_t most_tiers = 64;
[[nodiscard]] constexpr TierSet only_tier(std::size_t tier) {
    return TierSet{1} << tier;
}

struct Timetable {
    using Index = std::uint32_t;
    enum class Aim : std::uint8_t { last_finish, mean_finish };

    /// Fractional jobs that run on a row side by side.
    struct Wave {
        double fraction = 0;
        Seconds area = 0;  ///< Their times, each weighted by its fraction.
        Seconds end = 0;   ///< Of the last fractional job so far.

        void add(double its_fraction, Seconds start, Seconds time) {
            *this = {fraction + its_fraction, area + its_fraction * time,
                     std::max(end, start + time)};
        }
    };

    struct Row {
        std::size_t tier = 0;
        Seconds free_in = 0;
        Wave wave;  ///< From `free_in` on.
        std::vector<Index> jobs;
        std::size_t pinned = 0;  ///< How many of the first jobs run, and cannot be stopped.
    };

    struct Option {
        TierSet tiers = 0;
        double slowdown = 1;
    };

    struct Job {
        const std::vector<Option>* options = nullptr;  ///< The fastest first.
        std::size_t width = 1;
        Seconds work = 0;
        Seconds tail = 0;  ///< The length of the chain of jobs that wait for it.
        double fraction = 1;
        std::optional<Index> sharer;  ///< Its kind among those that may share.

        std::optional<Index> home;  ///< The row on which it runs now.
        Seconds stop_cost = 0;      ///< What it loses unless it goes on there.

        // The plan. A job that has no rows is given some.
        std::size_t option = 0;
        std::vector<Index> rows;
        Seconds start = 0;
        std::optional<Index> beside;  ///< The job that it joins at its start.

        [[nodiscard]] Seconds time() const { return work * (*options)[option].slowdown; }
    };

    /// The speed of one kind of sharer beside another, on each tier; 0 if they are not to share.
    struct PairSpeeds {
        std::size_t kinds = 0;
        std::vector<double> speeds;

        [[nodiscard]] std::size_t place_of(std::size_t tier, Index own, Index other) const {
            return (tier * kinds + own) * kinds + other;
        }
    };

    /// When a row's jobs end, all counted from now.
    struct Finish {
        Seconds free_in = 0;
        Seconds last = 0;  ///< With the jobs' tails.
        Seconds sum = 0;
    };

    Aim aim{};
    std::vector<Row> rows;
    std::vector<Job> jobs;
    PairSpeeds pairs;

    /// Calls `on_start(job, time, beside)` for each job of the row.
    Finish run(Index row, const auto& on_start) const;
    [[nodiscard]] Finish run(Index row) const {
        return run(row, [](Index, Seconds, std::optional<Index>) {});
    }

    /// Where in the row's list the job belongs, if no neighbour matters.
    [[nodiscard]] std::size_t natural_place(Index row, Index job) const;
    [[nodiscard]] bool goes_before(Index first, Index second) const;
};

/// Gives rows to the jobs that have none, so that each tier gets the jobs that lose least by it.
void fill_in(Timetable& table);

/// Moves and swaps jobs by simulated annealing, and then sets their starts. The result is no worse
/// than the plan that was given. `effort` is in jobs looked at, some hundred million a second.
void improve(Timetable& table, std::size_t effort, Random& random);

Timetable::Finish Timetable::run(Index row, const auto& on_start) const {
    const Row& own = rows[row];
    Finish finish{own.free_in, own.free_in};
    Seconds& clock = finish.free_in;
    const auto end = [&](const Job& job, Seconds time) {
        finish.last = std::max(finish.last, time + job.tail);
        finish.sum += time / static_cast<double>(job.width);
    };
    // The sharer that has the slot to itself at `clock`, and the time that it would need alone.
    const Job* host = nullptr;
    Seconds left = 0;
    Wave wave = own.wave;
    for (const Index index : own.jobs) {
        const Job& job = jobs[index];
        double speed = 0;
        double host_speed = 0;
        if (host != nullptr && job.sharer) {
            speed = pairs.speeds[pairs.place_of(own.tier, *job.sharer, host->sharer.value_or(0))];
            host_speed =
                pairs.speeds[pairs.place_of(own.tier, host->sharer.value_or(0), *job.sharer)];
        }
        if (host != nullptr && speed == 0) end(*std::exchange(host, nullptr), clock += left);
        if (wave.fraction > 0 && wave.fraction + job.fraction > 1 + fraction_slack) {
            clock =
                job.fraction < 1 ? clock + wave.area / wave.fraction : std::max(clock, wave.end);
            wave = {.end = wave.end};
        }
        on_start(
            index, clock,
            host != nullptr ? std::optional(static_cast<Index>(host - jobs.data())) : std::nullopt);
        const Seconds time = job.time() + (job.home == row && clock == 0 ? 0 : job.stop_cost);
        if (job.fraction < 1) {
            end(job, clock + time);
            wave.add(job.fraction, clock, time);
        } else if (!job.sharer) {
            end(job, clock += time);
        } else if (host == nullptr) {
            host = &job;
            left = time;
        } else if (const Seconds together = left / host_speed; together * speed < time) {
            end(*std::exchange(host, &job), clock += together);
            left = time - together * speed;
        } else {
            end(job, clock += time / speed);
            left -= time / speed * host_speed;
        }
    }
    if (host != nullptr) end(*host, clock += left);
    clock += wave.area;
    return finish;
}

}  // namespace berth
