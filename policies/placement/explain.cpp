#include "policies/placement/explain.hpp"

#include <algorithm>
#include <iomanip>
#include <limits>
#include <map>
#include <sstream>

#include "policies/core/named.hpp"

namespace berth {
namespace {

constexpr double none = std::numeric_limits<double>::infinity();

/// Smaller differences do not show in two decimals.
constexpr double same_within = 1.005;

/// How much more another class must feel a slot before that is given as the reason.
constexpr double notably_more = 1.05;

/// The least slowdowns that a job could have had.
struct Alternatives {
    double on_one_node = none;
    double spread = none;
    bool only_choice = false;

    [[nodiscard]] double best() const { return std::min(on_one_node, spread); }
};

Alternatives alternatives_for(const SpeedModel& model, const FreeSlots& on_offer,
                              const Placement& job) {
    const std::vector<Slots> nodes = on_offer.in(job.demand.pool);
    std::size_t offered = 0;
    for (const Slots& node : nodes) offered += node.size();
    Alternatives found{.only_choice = offered == job.demand.slots};
    for (const Slots& set :
         model.fastest_sets(job.sensitivity.job_class, job.demand, nodes, on_offer.ram())) {
        double& least = model.spans_nodes(set) ? found.spread : found.on_one_node;
        least = std::min(least, model.slowdown(job.sensitivity, set));
    }
    return found;
}

void explain_speed(std::ostream& text, const SpeedModel& model, const Placement& job,
                   const Alternatives& other, bool has_company) {
    const double score = model.worst_score(job.sensitivity.job_class, job.slots);
    text << model.scores[job.sensitivity.job_class].name << " score " << score << ", ";

    ClassId most_hurt = job.sensitivity.job_class;
    for (const ClassId id : model.scores.ids()) {
        if (model.worst_score(id, job.slots) > model.worst_score(most_hurt, job.slots)) {
            most_hurt = id;
        }
    }
    const double their_score = model.worst_score(most_hurt, job.slots);

    if (other.only_choice) {
        text << "all that was free";
    } else if (their_score > notably_more * std::max(score, 1.0)) {
        text << "where a " << model.scores[most_hurt].name << " job would score " << their_score
             << ": it takes the slow slots, which it feels less";
    } else if (model.slowdown(job.sensitivity, job.slots) <= other.best() * same_within) {
        text << "the fastest that was free";
    } else {
        text << "while the fastest choice (" << other.best() << ") is left to "
             << (has_company ? "other" : "later") << " jobs";
    }
}

void explain_locality(std::ostream& text, const SpeedModel& model, const Placement& job,
                      const Alternatives& other) {
    if (!model.spans_nodes(job.slots)) {
        text << "on one node";
        if (other.spread != none) text << " (spread out, it would slow to " << other.spread << ")";
        return;
    }
    const double slowdown = model.slowdown(job.sensitivity, job.slots);
    text << "over " << model.cluster.by_node(job.slots).size() << " nodes (slowdown " << slowdown
         << "), as ";
    if (other.on_one_node == none) {
        text << "no node had " << job.demand.slots << " free slots";
        if (job.demand.ram_per_slot > 0) text << " and the memory for them";
    } else if (other.on_one_node >= slowdown) {
        text << "the best single node would give " << other.on_one_node;
    } else {
        text << "other jobs gain more from the nodes that had room";
    }
}

}  // namespace

std::vector<std::string> explain(const SpeedModel& model, const FreeSlots& on_offer,
                                 const Batch& batch, PlacementPolicy policy) {
    std::map<std::tuple<ClassId, double, Demand>, Alternatives> by_kind;
    std::vector<std::string> reasons;
    for (const Placement& job : batch.placements) {
        std::ostringstream text;
        text << std::fixed << std::setprecision(2);
        if (!job.home.empty()) {
            text << "moved from a slowdown of " << model.slowdown(job.sensitivity, job.home)
                 << "; ";
        }
        if (policy != PlacementPolicy::joint) {
            text << "chosen by " << name_of(policy) << ", for a slowdown of "
                 << model.slowdown(job.sensitivity, job.slots);
            reasons.push_back(text.str());
            continue;
        }
        const auto [entry, is_new] = by_kind.try_emplace(
            {job.sensitivity.job_class, job.sensitivity.locality_penalty, job.demand});
        if (is_new) entry->second = alternatives_for(model, on_offer, job);
        explain_speed(text, model, job, entry->second, batch.placements.size() > 1);
        if (job.demand.slots > 1) explain_locality(text << "; ", model, job, entry->second);
        reasons.push_back(text.str());
    }
    return reasons;
}

}  // namespace berth
