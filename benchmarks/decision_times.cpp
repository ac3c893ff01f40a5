// Times the scheduler's decisions on a generated cluster of four-slot nodes with a generated batch:
//     decision_times SLOTS JOBS ORDER checkpoints|plain|limits|unlike|shared
// With `limits`, memory holds about half of the slots' jobs, and each model has a max_parallel.
// With `unlike`, the nodes have three models of GPU. With `shared`, jobs of one rank may share too.
// It prints the seconds to fill the empty cluster, the median and the mean seconds to refill the
// slots of a job that has ended, and the peak megabytes.
#include <sys/resource.h>

#include <chrono>
#include <iostream>
#include <map>
#include <set>

#include "policies/core/named.hpp"
#include "policies/core/statistics.hpp"
#include "policies/scheduling/scheduler.hpp"
#include "policies/simulation/generate.hpp"

namespace berth {
namespace {

constexpr std::size_t refills = 2000;

class Driver {
public:
    Driver(const SpeedModel& model, QueueOrder order, const PairTable& pairs,
           std::vector<Seconds> works)
        : scheduler_(model, {.order = order, .restart_cost = 60, .known_pairs = &pairs}),
          works_(std::move(works)) {}

    /// With the steps that follow from preemptions, which are part of the same decision.
    Seconds time_decision(std::vector<Event> events) {
        const auto start = std::chrono::steady_clock::now();
        while (!events.empty()) {
            for (const Action& action : scheduler_.step(now_, std::exchange(events, {}))) {
                if (const auto* stop = std::get_if<StopAttempt>(&action)) {
                    end(stop->job, true, events);
                }
                const auto* started = std::get_if<StartAttempt>(&action);
                if (started == nullptr) continue;
                const Time due = now_ + works_[index_of(started->job)] * started->slowdown;
                running_[started->job] = {due, started->slots.size()};
                ends_.emplace(due, started->job);
            }
        }
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }

    Seconds time_refill() {
        std::vector<Event> events;
        now_ = ends_.begin()->first;
        end(ends_.begin()->second, false, events);
        return time_decision(std::move(events));
    }

private:
    void end(JobId job, bool was_stopped, std::vector<Event>& events) {
        const auto [due, ranks] = running_.extract(job).mapped();
        ends_.erase({due, job});
        for (std::size_t rank = 0; rank < ranks; ++rank) {
            events.emplace_back(RankExited{job, {rank, 0, now_, was_stopped}});
        }
    }

    Scheduler scheduler_;
    std::vector<Seconds> works_;
    std::map<JobId, std::pair<Time, std::size_t>> running_;
    std::set<std::pair<Time, JobId>> ends_;
    Time now_ = 0;
};

void measure(std::size_t slots, std::size_t jobs, QueueOrder order, std::string_view setting) {
    Random random(1);
    Profile profile = generate_profile(slots / 4, 4, random);
    for (std::size_t i = 0; i < slots && (setting == "unlike" || setting == "shared"); ++i) {
        const std::size_t model = i / 4 % 3;
        profile.rows[i].device = "model " + std::to_string(model);
        profile.rows[i].scores[0] *= 1 + 2 * static_cast<double>(model);
        profile.rows[i].scores[1] *= 1 + 0.3 * static_cast<double>(model);
    }
    Cluster cluster = cluster_of(profile);
    cluster.pools.add(cluster.pool_of("gpu", 0));
    const bool has_limits = setting == "limits";
    for (Node& node : cluster.nodes) node.ram_bytes = 8;
    const SpeedModel model{cluster, scores_from_profile(profile, match_profile(profile, cluster),
                                                        equal_scores(cluster))};

    Submitted batch;
    std::vector<Seconds> works;
    std::map<std::string, KindId> kinds;
    for (const TraceJob& job : generate_trace(jobs, slots, profile.classes, 0, random)) {
        batch.jobs.push_back(
            {.demand = {.slots = job.ranks, .shares = setting == "shared" && job.ranks == 1},
             .job_class = find_class(model.scores, job.job_class).value_or(ClassId{}),
             .estimate = works.emplace_back(job.work),
             .checkpoints = setting == "checkpoints",
             .kind = kinds.try_emplace(job.model, id_at<KindId>(kinds.size())).first->second});
        if (!has_limits) continue;
        JobRequest& request = batch.jobs.back();
        request.demand.ram_per_slot = static_cast<Bytes>(1 + random.below(6));
        request.sweep = request.kind;
        request.max_parallel = static_cast<std::uint32_t>(slots / 4);
    }
    PairTable pairs;
    for (const DeviceId device : DeviceKinds(cluster, model.scores).ids()) {
        for (const ClassId other : model.scores.ids()) {
            pairs.add(device, ClassId{}, other, 0.7, 0.7);
        }
    }
    Driver driver(model, order, pairs, std::move(works));
    std::vector<Event> submission;
    submission.emplace_back(std::move(batch));
    const Seconds fill = driver.time_decision(std::move(submission));
    std::vector<Seconds> times(std::min(refills, jobs / 2));
    for (Seconds& time : times) time = driver.time_refill();

    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::cout << fill << ' ' << median(times) << ' ' << mean(times) << ' ' << usage.ru_maxrss / 1024
              << '\n';
}

}  // namespace
}  // namespace berth

int main(int argc, char** argv) try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const auto order = berth::from_name<berth::QueueOrder>(words.at(2));
    if (!order) throw std::invalid_argument("no such order");
    berth::measure(std::stoul(words.at(0)), std::stoul(words.at(1)), *order, words.at(3));
    return 0;
} catch (const std::exception& error) {
    std::cerr
        << error.what()
        << "\nusage: decision_times SLOTS JOBS ORDER checkpoints|plain|limits|unlike|shared\n";
    return 2;
}
