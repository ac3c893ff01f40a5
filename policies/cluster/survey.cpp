#include "policies/cluster/survey.hpp"

#include <cmath>
#include <map>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

constexpr double least_excess = 0.1;
constexpr double deviations = 3;

/// The median distance from the median, times this, is a normal distribution's deviation.
constexpr double deviation_per_median_distance = 1.4826;

void add_outliers_among(const Profile& profile, const std::vector<std::size_t>& rows,
                        std::size_t job_class, std::vector<Outlier>& outliers) {
    std::vector<double> scores;
    scores.reserve(rows.size());
    for (const std::size_t row : rows) scores.push_back(profile.rows[row].scores[job_class]);
    // The lower of two middles, so that of two slots the slow one stands out.
    std::ranges::sort(scores);
    const double typical = scores[(scores.size() - 1) / 2];
    for (double& score : scores) score = std::abs(score - typical);
    std::ranges::sort(scores);
    const double spread = deviation_per_median_distance * scores[(scores.size() - 1) / 2];
    for (const std::size_t row : rows) {
        const double excess = profile.rows[row].scores[job_class] - typical;
        const double noise =
            profile.rows[row].noise.empty() ? 0 : profile.rows[row].noise[job_class];
        if (excess > std::max({least_excess * typical, deviations * spread, 2 * noise})) {
            outliers.push_back({id_at<SlotId>(row), job_class, excess / typical});
        }
    }
}

}  // namespace

SlotRates median_rates(const std::vector<SlotRates>& rounds) {
    SlotRates medians;
    for (const SlotId slot : rounds.front().ids()) {
        std::vector<double> flops;
        std::vector<double> bytes;
        for (const SlotRates& round : rounds) {
            const std::optional<ProbeRates>& rates = round[slot];
            if (!rates) continue;
            flops.push_back(rates->flops_per_second);
            bytes.push_back(rates->bytes_per_second);
        }
        medians.add(flops.empty() ? std::nullopt
                                  : std::optional(ProbeRates{median(flops), median(bytes)}));
    }
    return medians;
}

Profile profile_of(const Cluster& cluster, const std::vector<SlotRates>& rounds,
                   const std::vector<LinkSample>& links) {
    const Scores scores = scores_from_probes(cluster, median_rates(rounds));
    std::vector<Scores> of_round;
    of_round.reserve(rounds.size());
    for (const SlotRates& round : rounds) of_round.push_back(scores_from_probes(cluster, round));

    Profile profile{.classes = class_names(scores), .link_costs = link_costs_of(links)};
    for (const SlotId id : cluster.slots.ids()) {
        const Slot& slot = cluster.slots[id];
        const Node& node = cluster.nodes[slot.node];
        const Gpu device = slot.gpu.value_or(Gpu{.name = "CPU " + node.cpu_model});
        ProfileRow& row = profile.rows.emplace_back(ProfileRow{.node = node.name,
                                                               .slot = slot.number,
                                                               .uuid = device.uuid,
                                                               .device = device.name,
                                                               .memory_bytes = device.memory_bytes,
                                                               .node_ram_bytes = node.ram_bytes,
                                                               .island = slot.island,
                                                               .switches = node.switches});
        for (const ClassId job_class : scores.ids()) {
            std::vector<double> samples;
            samples.reserve(of_round.size());
            for (const Scores& round : of_round) samples.push_back(round[job_class].of[id]);
            row.scores.push_back(scores[job_class].of[id]);
            row.noise.push_back(standard_deviation(samples));
        }
    }
    return profile;
}

std::vector<Outlier> find_outliers(const Profile& profile) {
    std::map<std::string, std::vector<std::size_t>> by_device;
    for (std::size_t row = 0; row < profile.rows.size(); ++row) {
        by_device[profile.rows[row].device].push_back(row);
    }
    std::vector<Outlier> outliers;
    for (const auto& [device, rows] : by_device) {
        for (std::size_t job_class = 0; job_class < profile.classes.size(); ++job_class) {
            if (profile.classes[job_class] != mixed_class) {
                add_outliers_among(profile, rows, job_class, outliers);
            }
        }
    }
    std::ranges::stable_sort(outliers, std::greater{}, &Outlier::slower_by);
    return outliers;
}

}  // namespace berth
