#include "launcher/config/topology_file.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/input/table.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "launcher/config/host_list.hpp"
#include "policies/cluster/profile.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t largest_topology = std::size_t{8} << 20U;
constexpr std::size_t longest_switch_name = 255;

std::string switch_name(std::string name, const Where& where) {
    if (name.size() > longest_switch_name) {
        where.reject(fmt::format("{} is past the limit of {} bytes for a switch; shorten it",
                                 in_quotes(name), longest_switch_name));
    }
    return name;
}

std::vector<std::string> path_in(const Table& table, const Table::Row& row, std::size_t node) {
    // From the top down, so that "switch 1" of two racks are two switches.
    std::vector<std::string> path;
    for (std::size_t column = row.cells.size(); column-- > 0;) {
        if (column == node || table.header().cells[column].empty()) continue;
        if (row.cells[column].empty()) {
            table.reject(row, column, "but must name what the node is under");
        }
        if (path.size() == most_levels) {
            table.where(table.header())
                .reject(fmt::format("the header is past the limit of {} levels; keep the lowest",
                                    most_levels));
        }
        std::string name = switch_name(on_one_line(row.cells[column]), table.where(row));
        std::ranges::replace(name, ' ', '_');
        path.insert(path.begin(), path.empty() ? name : path.front() + "/" + name);
    }
    return path;
}

/// One line's settings, with their names in lower case.
std::map<std::string, std::string> settings_in(std::string_view line, const Where& where) {
    static const Words known{"switchname", "nodes", "switches", "linkspeed"};
    std::map<std::string, std::string> settings;
    for (const std::string_view word : split(line.substr(0, line.find('#')))) {
        const std::string name = lower_case(word.substr(0, word.find('=')));
        if (!is_among('=', word) || std::ranges::count(known, name) == 0) {
            where.reject(fmt::format(
                "{} is not a setting of a switch; write lines like SwitchName=s0 Nodes=gpu[01-04]",
                in_quotes(word)));
        }
        settings[name] = word.substr(name.size() + 1);
    }
    if (!settings.empty() && settings["switchname"].empty()) {
        where.reject("the line names no switch; start it with SwitchName=");
    }
    return settings;
}

}  // namespace

TopologyFile::TopologyFile(const std::filesystem::path& path) : file_(path) {
    const std::string text = read_file_or_pipe(path, "a topology", largest_topology);
    if (lower_case(text).find("switchname=") != std::string::npos) {
        read_slurm(text);
    } else {
        read_table(text);
    }
}

/// A switch or node with several parents, as in a fat tree, goes by the first.
void TopologyFile::read_slurm(std::string_view text) {
    HostLists lists;
    for (Where where{file_, 1}; !text.empty(); ++where.line) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(text.size(), line.size() + 1));
        std::map<std::string, std::string> settings = settings_in(line, where);
        if (settings.empty()) continue;
        for (const std::string& node : lists.expand(settings["nodes"], where)) {
            path_of_node_.try_emplace(short_host_name(node), paths_.size());
        }
        for (const std::string& child : lists.expand(settings["switches"], where)) {
            parent_of_switch_.try_emplace(child, paths_.size());
        }
        paths_.push_back({switch_name(settings["switchname"], where)});
    }
}

void TopologyFile::read_table(std::string_view text) {
    const Table table(file_, text, "node");
    const std::size_t node = table.column("node");
    HostLists lists;
    for (const Table::Row& row : table.rows()) {
        for (const std::string& name : lists.expand(row.cells[node], table.where(row))) {
            if (!path_of_node_.try_emplace(short_host_name(name), paths_.size()).second) {
                table.reject(row, node, "which has a row already; remove one");
            }
        }
        paths_.push_back(path_in(table, row, node));
    }
}

void TopologyFile::apply_to(Cluster& cluster) const {
    for (Node& node : cluster.nodes) {
        const auto found = path_of_node_.find(short_host_name(node.name));
        if (found == path_of_node_.end()) {
            throw InputError(fmt::format("{}: node {} is unknown here; add it under its switch",
                                         file_, in_quotes(node.name)));
        }
        node.switches = paths_[found->second];
        while (!node.switches.empty() && node.switches.size() < most_levels) {
            const auto parent = parent_of_switch_.find(node.switches.back());
            if (parent == parent_of_switch_.end()) break;
            node.switches.push_back(paths_[parent->second].front());
        }
    }
}

}  // namespace berth::launcher
