#include "policies/cluster/profile.hpp"

#include <cctype>
#include <map>
#include <set>
#include <utility>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

/// Host names and UUIDs mean the same in any case.
std::string folded(std::string name) {
    for (char& letter : name) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return name;
}

std::string without_domain(const std::string& host) {
    const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
    return folded(is_address ? host : host.substr(0, host.find('.')));
}

using RowsByPlace = std::map<std::pair<std::string, int>, const ProfileRow*>;

ProfileMatch match_by_uuid(const Profile& profile, const Cluster& cluster) {
    std::map<std::string, const ProfileRow*> rows;
    for (const ProfileRow& row : profile.rows) rows.emplace(folded(row.uuid), &row);
    ProfileMatch match;
    for (const Slot& slot : cluster.slots) {
        const auto row = slot.gpu ? rows.find(folded(slot.gpu->uuid)) : rows.end();
        match.add(row == rows.end() ? nullptr : row->second);
    }
    return match;
}

}  // namespace

ProfileMatch match_profile(const Profile& profile, const Cluster& cluster) {
    ProfileMatch match = match_by_uuid(profile, cluster);
    std::set<const ProfileRow*> taken(match.begin(), match.end());

    const auto match_the_rest = [&](const auto& name_in_row, const auto& name_of_node) {
        RowsByPlace rows;
        for (const ProfileRow& row : profile.rows) {
            rows.emplace(std::pair(name_in_row(row.node), row.slot), &row);
        }
        for (const SlotId id : cluster.slots.ids()) {
            const auto row =
                rows.find({name_of_node(cluster.slots[id].node), cluster.slots[id].number});
            if (match[id] == nullptr && row != rows.end() && taken.insert(row->second).second) {
                match[id] = row->second;
            }
        }
    };
    match_the_rest(folded, [&](NodeId node) { return folded(cluster.nodes[node].name); });
    match_the_rest(without_domain,
                   [&](NodeId node) { return without_domain(cluster.nodes[node].name); });
    match_the_rest(folded, [](NodeId node) { return std::to_string(index_of(node)); });
    return match;
}

Scores scores_from_profile(const Profile& profile, const ProfileMatch& match,
                           const Scores& probed) {
    const ClassId probed_mixed = find_class(probed, mixed_class).value_or(ClassId{});
    Scores scores;
    for (std::size_t column = 0; column < profile.classes.size(); ++column) {
        const std::string& name = profile.classes[column];
        IdVector<SlotId, double> of = probed[find_class(probed, name).value_or(probed_mixed)].of;
        std::vector<double> ratios;
        for (const SlotId slot : match.ids()) {
            if (match[slot] != nullptr) ratios.push_back(match[slot]->scores[column] / of[slot]);
        }
        const double scale = ratios.empty() ? 1 : median(ratios);
        for (const SlotId slot : match.ids()) {
            of[slot] = match[slot] != nullptr ? match[slot]->scores[column] : of[slot] * scale;
        }
        scores.add({name, std::move(of)});
    }
    add_mixed_class(scores);
    const IdVector<SlotId, double> mixed =
        scores[find_class(scores, mixed_class).value_or(ClassId{})].of;
    for (const std::string_view name : probed_classes) {
        if (!find_class(scores, name)) scores.add({std::string(name), mixed});
    }
    return scores;
}

}  // namespace berth
