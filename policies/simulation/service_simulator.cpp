#include "policies/simulation/service_simulator.hpp"

#include <algorithm>
#include <cassert>
#include <queue>

#include "policies/core/ids.hpp"

namespace berth {
namespace {

/// Sums of times that are equal on paper may differ by this much.
constexpr Seconds rounding = 1e-9;

/// The rest of a simulation's work, in the same units.
constexpr std::size_t weighings_to_make_a_request = 10;
constexpr std::size_t weighings_to_serve_a_request = 40;

class ServiceSimulator {
public:
    ServiceSimulator(const Replicas& replicas, const RoutingRules& rules, std::uint64_t seed)
        : router_(rules),
          random_(~seed),
          outcome_{.busy_seconds = std::vector<Seconds>(replicas.size())} {
        for (std::size_t i = 0; i < replicas.size(); ++i) {
            router_.set_replica(id_at<ReplicaId>(i), LatencyByWidth(replicas[i]));
        }
    }

    ServiceOutcome run(std::span<const Arrival> arrivals, std::size_t most_misses) && {
        outcome_.offered = arrivals.size();
        outcome_.weighings = weighings_to_make_a_request * arrivals.size();
        for (const auto& [time, items] : arrivals) {
            end_calls_until(time + rounding);
            if (late_ + outcome_.refused > most_misses || has_backed_up(most_misses)) {
                return std::move(outcome_);
            }
            const RequestQueue& queue = router_.queue();
            outcome_.weighings +=
                weighings_to_serve_a_request +
                queue.replicas.size() * (1 + std::min(queue.waiting.size(), longest_look));
            items_left_.push_back(items);
            if (router_.offer({id_at<RequestId>(items_left_.size() - 1), time, items}, time)) {
                start_calls(time);
            } else {
                ++outcome_.refused;
            }
            now_ = time;
        }
        end_calls_until(never);
        assert(router_.queue().waiting.empty());
        return std::move(outcome_);
    }

private:
    /// Whether too many are late already that have yet to be served.
    [[nodiscard]] bool has_backed_up(std::size_t most_misses) const {
        const RequestQueue& queue = router_.queue();
        return queue.waiting.size() > most_misses &&
               std::all_of(queue.waiting.begin(),
                           queue.waiting.begin() + static_cast<std::ptrdiff_t>(most_misses) + 1,
                           [&](const Part& part) { return queue.deadline_of(part) < now_; });
    }

    void start_calls(Time now) {
        for (const Replica* replica : router_.dispatch(now)) {
            const Seconds time = replica->models.at(replica->width)->draw(replica->items, random_);
            outcome_.busy_seconds[index_of(replica->id)] += time;
            ++outcome_.calls;
            ends_.emplace(now + time, replica->id);
        }
    }

    void end_calls_until(Time limit) {
        while (!ends_.empty() && ends_.top().first <= limit) {
            const auto [now, id] = ends_.top();
            ends_.pop();
            for (const Part& part : router_.finish(id)) {
                std::size_t& left = items_left_[index_of(part.request)];
                left -= part.items;
                if (left > 0) continue;
                outcome_.latencies.push_back(now - part.arrival);
                ++(now <= router_.queue().deadline_of(part) + rounding ? outcome_.on_time : late_);
            }
            outcome_.end = now;
            start_calls(now);
        }
    }

    using CallEnd = std::pair<Time, ReplicaId>;

    Router router_;
    Random random_;
    ServiceOutcome outcome_;
    std::vector<std::size_t> items_left_;
    std::priority_queue<CallEnd, std::vector<CallEnd>, std::greater<>> ends_;
    std::size_t late_ = 0;
    Time now_ = 0;
};

}  // namespace

ServiceOutcome simulate_service(const Replicas& replicas, const RoutingRules& rules,
                                std::span<const Arrival> arrivals, std::uint64_t seed,
                                std::size_t most_misses) {
    return ServiceSimulator(replicas, rules, seed).run(arrivals, most_misses);
}

std::size_t LoadTest::requests_at(double rate) const {
    constexpr double most_growth = 20;
    const auto least = static_cast<double>(requests);
    return static_cast<std::size_t>(
        std::clamp(targets_spanned * rules.latency_target * rate, least, most_growth * least));
}

double LoadTest::on_time_share(const Replicas& replicas, double rate, bool gives_up) const {
    const std::size_t count = requests_at(rate);
    const auto offered = static_cast<double>(count * seeds);
    const auto allowed = static_cast<std::size_t>((1 - rules.on_time_target) * offered + 1e-6);
    std::size_t misses = 0;
    for (std::uint64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
        // One seed with twice its part of the allowance is not made up for by the others.
        const std::size_t most = std::min(allowed - misses, 2 * allowed / seeds);
        const ServiceOutcome outcome =
            simulate_service(replicas, rules, generate_arrivals(sizes, arrivals, rate, count, seed),
                             seed, gives_up ? most : SIZE_MAX);
        if (effort != nullptr) *effort += outcome.weighings;
        const std::size_t missed = count - outcome.on_time;
        if (gives_up && missed > most) return 0;
        misses += missed;
    }
    return (offered - static_cast<double>(misses)) / offered;
}

double LoadTest::capacity(const Replicas& replicas, double ceiling, double floor,
                          double precision) const {
    constexpr double least_share = 1e-3;
    const double least = ceiling * least_share;
    while (ceiling > floor * (1 + precision) && ceiling > least) {
        const double middle = (floor + ceiling) / 2;
        (passes(replicas, middle) ? floor : ceiling) = middle;
    }
    return floor;
}

}  // namespace berth
