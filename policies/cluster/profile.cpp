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

/// Empty unless every slot has one.
IdVector<SlotId, double> bins_of(const ProfileMatch& match, std::size_t column) {
    IdVector<SlotId, double> bins;
    for (const ProfileRow* row : match) {
        if (row == nullptr || row->bins.empty() || row->bins[column] == 0) return {};
        bins.add(row->bins[column]);
    }
    return bins;
}

}  // namespace

std::string short_host_name(const std::string& host) {
    const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
    return folded(is_address ? host : host.substr(0, host.find('.')));
}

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
    match_the_rest(short_host_name,
                   [&](NodeId node) { return short_host_name(cluster.nodes[node].name); });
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
        scores.add({name, std::move(of), bins_of(match, column)});
    }
    add_mixed_class(scores);
    const IdVector<SlotId, double> mixed =
        scores[find_class(scores, mixed_class).value_or(ClassId{})].of;
    for (const std::string_view name : probed_classes) {
        if (!find_class(scores, name)) scores.add({std::string(name), mixed});
    }
    return scores;
}

void adopt_layout(const ProfileMatch& match, Cluster& cluster) {
    for (const SlotId id : match.ids()) {
        if (match[id] == nullptr) continue;
        Slot& slot = cluster.slots[id];
        slot.island = match[id]->island.value_or(slot.island);
        if (!match[id]->switches.empty()) cluster.nodes[slot.node].switches = match[id]->switches;
    }
}

Cluster cluster_of(const Profile& profile) {
    // Nodes go by number if they have numbers, and else in the order of their first rows.
    std::map<std::string, std::size_t> first_rows;
    std::map<std::tuple<std::size_t, std::string, std::size_t, int>, const ProfileRow*> ordered;
    for (const ProfileRow& row : profile.rows) {
        const bool is_number = row.node.find_first_not_of("0123456789") == std::string::npos;
        const std::size_t first_row =
            first_rows.try_emplace(row.node, first_rows.size()).first->second;
        ordered[{is_number ? row.node.size() : 0, is_number ? row.node : "", first_row, row.slot}] =
            &row;
    }
    Cluster cluster;
    NodeId node{};
    for (const auto& [place, row] : ordered) {
        if (cluster.nodes.empty() || cluster.nodes[node].name != row->node) {
            node = cluster.nodes.add({.name = row->node, .switches = row->switches});
        }
        Bytes& ram = cluster.nodes[node].ram_bytes;
        ram = std::min(ram, row->node_ram_bytes);
        Slot slot{.node = node, .number = row->slot, .island = row->island.value_or(0)};
        if (!names_device("cpu", row->device)) {
            const std::string uuid =
                row->uuid.empty() ? "slot " + std::to_string(cluster.slots.size()) : row->uuid;
            slot = with_described_gpu(slot, {uuid, row->device, row->memory_bytes});
        }
        cluster.slots.add(std::move(slot));
    }
    return cluster;
}

}  // namespace berth
