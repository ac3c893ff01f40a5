#include "policies/scheduling/drafting.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

namespace berth {
namespace {

constexpr std::size_t most_sharing_kinds = 64;

/// Among many running jobs, some are always about to end, or a little late.
constexpr std::ptrdiff_t running_jobs_per_late_one = 32;

/// Stopping a job must gain more than its restart, or errors in the lengths would move it about.
constexpr double stop_cost_in_restarts = 2;
constexpr double stop_cost_per_work = 0.005;

constexpr double stop_cost_per_work_among_gangs = 0.05;

/// The search may take this long for each second that the jobs will, about a part in two thousand.
constexpr double effort_per_second = 5e4;
constexpr double effort_per_change = 200'000;
constexpr double most_effort = 20'000'000;
constexpr double effort_per_pair_of_jobs = 2000;

/// Past this many jobs in a run, each matters less to its end, and pays for less of the search.
constexpr double jobs_paying_in_full = 500;
constexpr double least_part_paid = 0.05;

constexpr double effort_on_guesses = 0.05;

class Draft {
public:
    using Index = Timetable::Index;

    explicit Draft(const PlanInput& input)
        : in_(input), row_of_(input.estimates.model().cluster.slots.size()) {
        for (std::size_t tier = 0; tier < input.tiers.all().size(); ++tier) {
            for (const SlotId slot : input.tiers.all()[tier].slots) {
                row_of_[slot] = static_cast<Index>(slots_.size());
                slots_.push_back(slot);
                table_.rows.push_back({tier});
            }
        }
        table_.aim = input.aim;
    }

    /// Each priority is planned after the higher ones, on the time that they leave.
    Plan run(Random& random) {
        std::vector<SizedJob> waiting;
        waiting.reserve(in_.waiting.size());
        for (const JobId id : in_.waiting) {
            if (!in_.options.of(job_of(id)).empty()) waiting.push_back(sizes_.of(id));
        }
        std::ranges::stable_sort(waiting, std::greater{},
                                 [&](const SizedJob& one) { return priority_of(one.id); });
        const auto is_gang = [&](const SizedJob& one) {
            return job_of(one.id).request.demand.slots > 1;
        };
        plan_.has_gangs = std::ranges::any_of(waiting, is_gang);
        add_running(waiting.empty() ? 0 : priority_of(waiting.front().id));
        const auto job_count = static_cast<double>(waiting.size() + table_.jobs.size());
        auto level = waiting.begin();
        do {
            const auto past = std::find_if(level, waiting.end(), [&](const SizedJob& one) {
                return priority_of(one.id) < priority_of(level->id);
            });
            plan_level({level, past}, job_count, random);
            level = past;
        } while (level != waiting.end());
        if (!ends_.empty()) {
            const auto late = ends_.begin() + std::ssize(ends_) / running_jobs_per_late_one;
            std::ranges::nth_element(ends_, late);
            plan_.next_end = *late;
        }
        return std::move(plan_);
    }

private:
    [[nodiscard]] const JobProgress& job_of(JobId id) const { return in_.job_states.jobs[id]; }
    [[nodiscard]] int priority_of(JobId id) const { return job_of(id).request.priority; }

    std::optional<Index> sharer_number(JobId id) {
        if (!job_of(id).request.demand.shares) return std::nullopt;
        const Sharer sharer = in_.neighbours.sharer_of(id);
        if (sharers_.size() == most_sharing_kinds && !sharers_.contains(sharer)) {
            return std::nullopt;
        }
        return sharers_.try_emplace(sharer, static_cast<Index>(sharers_.size())).first->second;
    }

    Index add(const SizedJob& sized) {
        const JobProgress& job = job_of(sized.id);
        const bool resumes = job.request.checkpoints && job.attained > 0;
        table_.jobs.push_back(
            {.options = &in_.options.of(job),
             .width = job.request.demand.slots,
             .work = sized.work,
             .tail = sizes_.tail_of(sized.id),
             .fraction = in_.options.fraction_of(job),
             .sharer = sharer_number(sized.id),
             .stop_cost = resumes ? in_.estimates.restart_cost_of(job.request) : 0});
        entries_.push_back(sized);
        return static_cast<Index>(entries_.size() - 1);
    }

    void put(Index index, Index row, bool is_pinned) {
        Timetable::Row& own = table_.rows[row];
        own.jobs.insert(is_pinned ? own.jobs.begin() + static_cast<std::ptrdiff_t>(own.pinned++)
                                  : own.jobs.end(),
                        index);
        table_.jobs[index].rows.push_back(row);
    }

    /// A timetable knows only pairs, so a larger group just keeps its row busy.
    void add_running_sharers() {
        for (const auto& [slot, group] : in_.neighbours.groups()) {
            const std::optional<Index> row = row_of_[slot];
            if (!row) continue;
            const bool is_crowd =
                group.jobs.size() > 2 || !std::ranges::all_of(group.jobs, [&](JobId id) {
                    return sharer_number(id).has_value();
                });
            for (const JobId id : group.jobs) {
                if (job_of(id).is_leaving) continue;
                if (!is_crowd) {
                    add_at_home(id, *row);
                    continue;
                }
                Seconds& free_in = table_.rows[*row].free_in;
                free_in = std::max(free_in, sizes_.time_left_of(id));
            }
        }
    }

    void add_running(int top_priority) {
        add_running_sharers();
        for (const JobId id : in_.job_states.holders) {
            const JobProgress& job = job_of(id);
            if (!job.is_leaving) ends_.push_back(sizes_.time_left_of(id));
            if (job.is_leaving || job.request.demand.shares) continue;
            for (const SlotId slot : job.slots) {
                const std::optional<Index> row = row_of_[slot];
                if (!row) continue;
                if (in_.stoppable.contains(id)) {
                    add_at_home(id, *row);
                } else if (job.request.checkpoints && priority_of(id) < top_priority) {
                    put_off_[*row] += sizes_.time_left_of(id) * job.request.demand.fraction;
                } else if (job.request.demand.is_fractional()) {
                    table_.rows[*row].wave.add(in_.options.fraction_of(job), 0,
                                               sizes_.time_left_of(id));
                } else {
                    table_.rows[*row].free_in += sizes_.time_left_of(id);
                }
            }
        }
    }

    void add_at_home(JobId id, Index row) {
        const JobProgress& job = job_of(id);
        const auto option =
            TierOptions::covering(in_.options.of(job), only_tier(table_.rows[row].tier));
        if (!option) return;
        const Index index = add(sizes_.of(id));
        Timetable::Job& planned = table_.jobs[index];
        planned.option = *option;
        planned.home = row;
        const bool is_pinned = !in_.stoppable.contains(id);
        const Seconds lost =
            job.request.checkpoints
                ? stop_cost_in_restarts * in_.estimates.restart_cost_of(job.request)
                : job.work_at(in_.now);
        planned.stop_cost = is_pinned ? 0
                                      : lost + (plan_.has_gangs ? stop_cost_per_work_among_gangs
                                                                : stop_cost_per_work) *
                                                   planned.work;
        put(index, row, is_pinned);
    }

    /// Each waiting job is spread over its options in proportion to their speeds.
    [[nodiscard]] Seconds horizon_with(std::span<const SizedJob> waiting) const {
        Seconds busy = 0;
        for (const Timetable::Row& row : table_.rows) busy += row.free_in + row.wave.area;
        for (const Timetable::Job& job : table_.jobs) busy += job.time();
        Seconds horizon = busy / static_cast<double>(table_.rows.size());
        for (const SizedJob& one : waiting) {
            horizon += one.work / in_.options.throughput_of(job_of(one.id));
        }
        return horizon;
    }

    /// Whether a trial could start on the row now. If only its jobs' minimum turns stand in the
    /// way, a review is asked for.
    bool can_clear(Index row, bool is_brief) {
        const Timetable::Row& own = table_.rows[row];
        if (own.free_in > 0 || own.wave.fraction > 0 || own.pinned > 0 || put_off_.contains(row) ||
            (!is_brief && !own.jobs.empty())) {
            return false;
        }
        return std::ranges::all_of(own.jobs,
                                   [&](Index index) { return is_settled(entries_[index].id); });
    }

    bool is_settled(JobId id) {
        const JobProgress& job = job_of(id);
        const Time settled = job.request.checkpoints ? in_.estimates.settled_at(job) : in_.now;
        if (settled > in_.now) plan_.review_at = std::min(plan_.review_at, settled);
        return settled <= in_.now;
    }

    /// Returns the jobs that are tried.
    std::set<JobId> start_trials(std::span<const SizedJob> waiting, Seconds horizon) {
        std::set<JobId> tried;
        std::vector<Index> next_row;
        for (Index first = 0; const Tiers::Tier& tier : in_.tiers.all()) {
            next_row.push_back(std::exchange(first, first + static_cast<Index>(tier.slots.size())));
        }
        for (const DeviceTrials::Trial& trial :
             in_.trials.wanted(waiting, in_.tiers, in_.options, horizon)) {
            if (tried.contains(trial.job)) continue;
            std::vector<Index> rows;
            Index& row = next_row[trial.tier];
            const std::size_t width = job_of(trial.job).request.demand.slots;
            for (; rows.size() < width && row < table_.rows.size() &&
                   table_.rows[row].tier == trial.tier;
                 ++row) {
                if (can_clear(row, trial.is_brief)) rows.push_back(row);
            }
            if (rows.size() < width) continue;
            tried.insert(trial.job);
            start_trial(trial, rows);
        }
        return tried;
    }

    void start_trial(const DeviceTrials::Trial& trial, const std::vector<Index>& rows) {
        const Index index = add(sizes_.of(trial.job));
        Timetable::Job& job = table_.jobs[index];
        job.option = TierOptions::covering(*job.options, only_tier(trial.tier)).value_or(0);
        job.sharer.reset();
        if (trial.is_brief) {
            job.work = std::min(job.work, least_run_in_restarts * in_.estimates.restart_cost_of(
                                                                      job_of(trial.job).request) +
                                              1e-3);
        }
        trials_.insert(index);
        for (const Index row : rows) put(index, row, true);
    }

    /// The placer puts a job on any slot of its tier, so the jobs that were to follow it go there
    /// too.
    [[nodiscard]] std::map<SlotId, SlotId> shifts() const {
        std::map<SlotId, SlotId> to;
        std::map<SlotId, SlotId> from;
        for (const auto& [slot, list] : in_.earlier_lists) {
            const Slots& held = job_of(list.front()).slots;
            if (held.size() != 1 || in_.tiers.of(held.front()) != in_.tiers.of(slot)) continue;
            const SlotId now_at = to.try_emplace(slot, slot).first->second;
            const SlotId displaced = from.try_emplace(held.front(), held.front()).first->second;
            from[to[displaced] = now_at] = displaced;
            from[to[slot] = held.front()] = slot;
        }
        return to;
    }

    /// Starts from the earlier plan, as far as that still holds.
    void restore(Index first_waiting) {
        std::unordered_map<JobId, Index> indexes;
        for (Index index = first_waiting; index < entries_.size(); ++index) {
            indexes[entries_[index].id] = index;
        }
        const std::map<SlotId, SlotId> shifted = shifts();
        for (const auto& [slot, list] : in_.earlier_lists) {
            const auto shift = shifted.find(slot);
            const std::optional<Index> row = row_of_[shift != shifted.end() ? shift->second : slot];
            for (const JobId id : list) {
                if (const auto index = indexes.find(id); row && index != indexes.end()) {
                    put(index->second, *row, false);
                }
            }
        }
        for (Index index = first_waiting; index < entries_.size(); ++index) {
            Timetable::Job& job = table_.jobs[index];
            TierSet tiers = 0;
            for (const Index row : job.rows) tiers |= only_tier(table_.rows[row].tier);
            const auto option = job.rows.size() == job.width
                                    ? TierOptions::covering(*job.options, tiers)
                                    : std::nullopt;
            job.option = option.value_or(0);
            if (option) continue;
            for (const Index row : std::exchange(job.rows, {})) {
                std::erase(table_.rows[row].jobs, index);
            }
        }
    }

    void forecast_pairs() {
        Timetable::PairSpeeds& pairs = table_.pairs = {sharers_.size()};
        pairs.speeds.resize(in_.tiers.all().size() * pairs.kinds * pairs.kinds);
        for (std::size_t tier = 0; tier < in_.tiers.all().size(); ++tier) {
            const Tiers::Tier& own = in_.tiers.all()[tier];
            if (!in_.estimates.model().cluster.slots[own.slots.front()].can_be_shared()) continue;
            for (auto first = sharers_.begin(); first != sharers_.end(); ++first) {
                for (auto second = first; second != sharers_.end(); ++second) {
                    const GroupForecast forecast = in_.neighbours.speeds().forecast(
                        own.device, std::array{first->first, second->first});
                    if (!forecast.beats(1)) continue;
                    pairs.speeds[pairs.place_of(tier, first->second, second->second)] =
                        forecast.speeds[0];
                    pairs.speeds[pairs.place_of(tier, second->second, first->second)] =
                        forecast.speeds[1];
                }
            }
        }
    }

    /// The search is cut short where the jobs are few or brief, or their lengths are only guessed.
    [[nodiscard]] std::size_t effort_for(Seconds horizon, double all_jobs) const {
        const auto jobs = static_cast<double>(entries_.size());
        const auto known =
            static_cast<double>(std::ranges::count(entries_, true, &SizedJob::is_known));
        const double part =
            std::clamp(jobs_paying_in_full / static_cast<double>(in_.job_states.jobs.size()),
                       least_part_paid, 1.0);
        const double paid_for =
            std::min(most_effort, part * effort_per_change * static_cast<double>(in_.changes));
        const double effort =
            std::min({paid_for * jobs / std::max(all_jobs, 1.0), effort_per_second * horizon,
                      effort_per_pair_of_jobs * jobs *
                          (jobs + static_cast<double>(in_.tiers.all().size()))});
        return static_cast<std::size_t>(
            in_.effort_scale * effort *
            std::lerp(effort_on_guesses, 1.0, known / std::max(jobs, 1.0)));
    }

    void plan_level(std::span<const SizedJob> waiting, double job_count, Random& random) {
        const Seconds horizon = horizon_with(waiting);
        const std::set<JobId> tried = start_trials(waiting, horizon);
        const auto first_waiting = static_cast<Index>(entries_.size());
        for (const SizedJob& one : waiting) {
            if (!tried.contains(one.id)) add(one);
        }
        forecast_pairs();
        restore(first_waiting);
        fill_in(table_);
        improve(table_, effort_for(horizon, job_count), random);
        send_shortest_first(first_waiting);
        read_off();
        leave_level();
    }

    /// Where a sweep starts on a device that it has not been seen on, its shortest members go.
    void send_shortest_first(Index first_waiting) {
        std::map<SizeGroup, std::vector<Index>> sweeps;
        std::vector<Index> blind;
        for (Index index = first_waiting; index < entries_.size(); ++index) {
            const Timetable::Job& planned = table_.jobs[index];
            const JobProgress& job = job_of(entries_[index].id);
            if (job.request.checkpoints || job.is_leaving) continue;
            const bool is_blind =
                planned.start == 0 && planned.option > 0 &&
                in_.options.is_blind(job, (*planned.options)[planned.option].tiers);
            if (is_blind) blind.push_back(index);
            if (planned.start > 0) sweeps[job.size_group()].push_back(index);
        }
        for (auto& [group, later] : sweeps) {
            if (!blind.empty()) {
                std::ranges::sort(later, std::greater{}, [&](Index index) {
                    return std::pair(entries_[index].work, index);
                });
            }
        }
        for (const Index index : blind) {
            std::vector<Index>& later = sweeps[job_of(entries_[index].id).size_group()];
            if (later.empty() || entries_[later.back()].work >= entries_[index].work ||
                table_.jobs[later.back()].options != table_.jobs[index].options) {
                continue;
            }
            std::swap(entries_[index], entries_[later.back()]);
            later.pop_back();
        }
    }

    /// Where the queue's order is not the plan's, a job that was stopped only to go later would
    /// start again at once.
    [[nodiscard]] bool is_worth_stopping(Index index) const {
        const Timetable::Job& job = table_.jobs[index];
        const bool sets_the_order = !plan_.has_gangs && in_.aim == Timetable::Aim::last_finish;
        const bool changes_tier =
            table_.rows[job.home.value_or(0)].tier != table_.rows[job.rows.front()].tier;
        const JobId id = entries_[index].id;
        return in_.stoppable.contains(id) && ((sets_the_order && entries_[index].is_known) ||
                                              changes_tier || in_.neighbours.has_neighbours(id));
    }

    void read_off() {
        const std::size_t known = plan_.waiting.size();
        for (Index index = 0; index < entries_.size(); ++index) {
            const Timetable::Job& job = table_.jobs[index];
            const JobId id = entries_[index].id;
            const bool goes_on = job.start == 0 && (!job.home || job.home == job.rows.front());
            if (goes_on && !job.home) ends_.push_back(job.time());
            if (goes_on && job_of(id).request.demand.shares) plan_.partners.try_emplace(id);
            if (goes_on && job.beside && !job.home) plan_.partners[entries_[*job.beside].id] = id;
            if (!job.home) {
                plan_.waiting.push_back({id, job.options, job.option, job.start, job.work,
                                         job.beside.has_value(), trials_.contains(index),
                                         entries_[index].is_known});
            } else if (!goes_on && is_worth_stopping(index) && is_settled(id)) {
                const bool is_a_move = job.start == 0 && !job.beside;
                plan_.stops.push_back({id, is_a_move ? (*job.options)[job.option].tiers : 0});
            }
        }
        std::stable_sort(plan_.waiting.begin() + static_cast<std::ptrdiff_t>(known),
                         plan_.waiting.end(),
                         [](const Plan::Entry& first, const Plan::Entry& second) {
                             return std::tie(first.start, first.joins, second.is_trial) <
                                    std::tie(second.start, second.joins, first.is_trial);
                         });
        for (Index row = 0; row < table_.rows.size(); ++row) {
            for (const Index index : table_.rows[row].jobs) {
                plan_.lists[slots_[row]].push_back(entries_[index].id);
            }
        }
    }

    void leave_level() {
        for (Index row = 0; row < table_.rows.size(); ++row) {
            table_.rows[row] = {table_.rows[row].tier, table_.run(row).free_in};
            plan_.length = std::max(plan_.length, table_.rows[row].free_in);
        }
        for (const auto& [row, time] : std::exchange(put_off_, {})) {
            table_.rows[row].free_in += time;
        }
        table_.jobs.clear();
        entries_.clear();
        trials_.clear();
    }

    const PlanInput& in_;
    JobSizes sizes_{in_.job_states, in_.estimates, in_.waiting, in_.now};
    Timetable table_;
    Slots slots_;  ///< Each row's.
    IdVector<SlotId, std::optional<Index>> row_of_;
    std::vector<SizedJob> entries_;  ///< For each of the table's jobs.
    std::set<Index> trials_;
    std::vector<Seconds> ends_;  ///< The time left to each job that runs, or starts now.
    std::map<Sharer, Index> sharers_;
    std::map<Index, Seconds> put_off_;  ///< The time of jobs that the top priority may preempt.

    Plan plan_;
};

}  // namespace

Plan draft_plan(const PlanInput& input, Random& random) {
    return Draft(input).run(random);
}

}  // namespace berth
