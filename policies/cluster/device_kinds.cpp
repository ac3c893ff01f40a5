#include "policies/cluster/device_kinds.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace berth {
namespace {

/// Scores that differ by less than this factor are the usual spread among devices of one model.
constexpr double usual_spread = 1.25;
constexpr std::size_t most_kinds_of_a_model = 4;

bool are_near(const Scores& scores, SlotId first, SlotId second, double spread) {
    return std::ranges::all_of(scores, [&](const ClassScores& of_class) {
        const auto [low, high] = std::minmax(of_class.of[first], of_class.of[second]);
        return high <= spread * low;
    });
}

/// Each group forms around the median of the slots that are left, so the commonest come first.
std::vector<Slots> alike_among(Slots slots, const Scores& scores, ClassId mixed) {
    std::ranges::stable_sort(slots, {}, [&](SlotId slot) { return scores[mixed].of[slot]; });
    for (double spread = usual_spread;; spread *= usual_spread) {
        std::vector<Slots> groups;
        Slots rest = slots;
        while (!rest.empty() && groups.size() < most_kinds_of_a_model) {
            const SlotId centre = rest[(rest.size() - 1) / 2];
            const auto near = std::ranges::stable_partition(
                rest, [&](SlotId slot) { return !are_near(scores, slot, centre, spread); });
            std::ranges::sort(groups.emplace_back(near.begin(), near.end()));
            rest.erase(near.begin(), near.end());
        }
        if (rest.empty()) return groups;
    }
}

}  // namespace

DeviceKinds::DeviceKinds(const Cluster& cluster, const Scores& scores)
    : of_slot_(cluster.slots.size()) {
    std::map<std::pair<bool, std::string_view>, Slots> models;
    for (const SlotId id : cluster.slots.ids()) {
        const Slot& slot = cluster.slots[id];
        models[{!slot.gpu, slot.gpu ? slot.gpu->name : cluster.nodes[slot.node].cpu_model}]
            .push_back(id);
    }
    const ClassId mixed = find_class(scores, mixed_class).value_or(ClassId{});
    for (auto& [model, all] : models) {
        for (Slots& slots : alike_among(std::move(all), scores, mixed)) {
            DeviceKind kind{std::string(model.second), std::move(slots)};
            for (const ClassScores& of_class : scores) {
                double sum = 0;
                for (const SlotId slot : kind.slots) sum += std::log(of_class.of[slot]);
                kind.scores.add(std::exp(sum / static_cast<double>(kind.slots.size())));
            }
            kind.score = kind.scores[mixed];
            for (const SlotId slot : kind.slots) of_slot_[slot] = id_at<DeviceId>(size());
            kinds_.add(std::move(kind));
        }
    }
}

std::optional<DeviceId> DeviceKinds::find(std::string_view name, double score) const {
    const auto distance = [&](DeviceId id) { return std::abs(std::log(kinds_[id].score / score)); };
    std::optional<DeviceId> nearest;
    for (const DeviceId id : ids()) {
        if (kinds_[id].name == name && (!nearest || distance(id) < distance(*nearest))) {
            nearest = id;
        }
    }
    return nearest;
}

}  // namespace berth
