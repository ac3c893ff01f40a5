#include "policies/simulation/generate.hpp"

#include <algorithm>
#include <array>

namespace berth {
namespace {

struct Model {
    double share;  ///< Of the jobs.
    Seconds median_work;
    double deviation;  ///< Of the work's logarithm.
    std::array<std::size_t, 3> widths;
};

constexpr std::array models{
    Model{0.08, 12'000, 1.2, {4, 8, 32}}, Model{0.40, 300, 1.0, {1, 1, 2}},
    Model{0.25, 400, 1.0, {2, 4, 8}},     Model{0.12, 1'500, 0.8, {1, 4, 6}},
    Model{0.12, 900, 1.4, {4, 8, 16}},    Model{0.03, 30'000, 1.0, {8, 12, 16}},
};

std::size_t draw_model(Random& random) {
    double left = random.fraction();
    for (std::size_t model = 0; model + 1 < models.size(); ++model) {
        left -= models.at(model).share;
        if (left < 0) return model;
    }
    return models.size() - 1;
}

}  // namespace

Profile generate_profile(std::size_t nodes, std::size_t slots_per_node, Random& random) {
    Profile profile{.classes = {std::string(compute_class), std::string(memory_class)}};
    for (std::size_t slot = 0; slot < nodes * slots_per_node; ++slot) {
        const double straggling = random.below(50) == 0 ? 1.3 + 1.5 * random.fraction() : 1;
        profile.rows.push_back(
            {.node = "node" + std::to_string(slot / slots_per_node),
             .slot = static_cast<int>(slot % slots_per_node),
             .scores = {straggling * random.log_normal(0.04), random.log_normal(0.01)}});
    }
    return profile;
}

std::vector<TraceJob> generate_trace(std::size_t count, std::size_t slot_count,
                                     const std::vector<std::string>& classes, double load,
                                     Random& random) {
    std::vector<TraceJob> jobs;
    Seconds area = 0;
    while (jobs.size() < count) {
        const std::size_t number = draw_model(random);
        const Model& model = models.at(number);
        const TraceJob& job = jobs.emplace_back(TraceJob{
            std::to_string(jobs.size()), 0, std::min(slot_count, model.widths.at(random.below(3))),
            "model" + std::to_string(number), classes[number % classes.size()],
            model.median_work * random.log_normal(model.deviation)});
        area += job.work * static_cast<double>(job.ranks);
    }
    for (std::size_t i = 1; i < count && load > 0; ++i) {
        jobs[i].submit =
            jobs[i - 1].submit +
            random.exponential(area / (load * static_cast<double>(slot_count * count)));
    }
    return jobs;
}

}  // namespace berth
