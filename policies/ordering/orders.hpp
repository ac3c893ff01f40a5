// Every queue order. docs/scheduling.md describes them, and docs/contributing.md how to add one.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "policies/core/time.hpp"

namespace berth {

/// What an order may ask about a waiting or running job, at the moment of a decision.
class RankedJob {
public:
    virtual ~RankedJob() = default;

    [[nodiscard]] virtual Time submitted() const = 0;
    [[nodiscard]] virtual std::size_t slots() const = 0;
    [[nodiscard]] virtual std::optional<Seconds> estimate() const = 0;

    /// The time for which the job has run, over all its attempts.
    [[nodiscard]] virtual Seconds attained() const = 0;

    /// The job's time left by its estimate, or without one its Gittins rank by the learnt sizes.
    [[nodiscard]] virtual Seconds size_left() const = 0;

    /// The job's time left, plus that of the longest chain of jobs that wait for it.
    [[nodiscard]] virtual Seconds chain() const = 0;

    /// The factor by which the plan of the batch has raised the job's chain; 1 without a plan.
    [[nodiscard]] virtual double urgency() const = 0;

    /// By how much a waiting job must beat this one to be worth its restart; 0 unless it runs.
    [[nodiscard]] virtual Seconds preemption_margin() const = 0;
};

struct OrderRule {
    /// Among jobs of one priority, the lowest rank goes first, and then the lowest id.
    double (*rank)(const RankedJob& job) = nullptr;

    /// A waiting job's rank can displace a running job. A higher priority always can.
    bool preempts = false;

    /// No job passes one that does not fit, and no job is ever overdue.
    bool is_strict = false;

    /// The first job that does not fit has slots reserved, even if it is not overdue.
    bool always_reserves = false;

    /// Running makes a job's rank worse, so time alone can call for a new decision.
    bool worsens_with_age = false;

    /// The rank uses `size_left`. Sizes are then learnt, and a few gangs are ordered together.
    bool goes_by_size = false;

    /// The scheduler hides the jobs' estimates from the order and from placement.
    bool hides_estimates = false;

    /// Only the last finish counts. The waiting jobs are planned as a batch, which sets `urgency`,
    /// and placement weighs a job by how near it is to ending last.
    bool plans_the_batch = false;

    /// Jobs start in an order that is known ahead, so placement can roll the queue out to see
    /// which running job the most waiting ones depend on.
    bool is_predictable = false;
};

extern const OrderRule makespan_order;
extern const OrderRule gittins_order;
extern const OrderRule shortest_order;
extern const OrderRule backfill_order;
extern const OrderRule fifo_order;
extern const OrderRule las_order;
extern const OrderRule srtf_order;

struct NamedOrder {
    std::string_view name;
    const OrderRule* rule = nullptr;
};

inline constexpr std::array queue_orders{
    NamedOrder{"makespan", &makespan_order},  // the default
    NamedOrder{"gittins", &gittins_order},   NamedOrder{"shortest", &shortest_order},
    NamedOrder{"backfill", &backfill_order}, NamedOrder{"fifo", &fifo_order},
    NamedOrder{"las", &las_order},           NamedOrder{"srtf", &srtf_order},
};

/// An index into `queue_orders`. Only the default has an enumerator; `from_name` finds the rest.
enum class QueueOrder : std::uint8_t { makespan };

constexpr auto names_of(QueueOrder /*tag*/) {
    std::array<std::string_view, queue_orders.size()> names;
    std::ranges::transform(queue_orders, names.begin(), &NamedOrder::name);
    return names;
}

[[nodiscard]] constexpr const OrderRule& rule_of(QueueOrder order) {
    return *queue_orders.at(static_cast<std::size_t>(order)).rule;
}

}  // namespace berth
