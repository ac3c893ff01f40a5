#include "launcher/input/topology_file.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "launcher/input/host_list.hpp"
#include "launcher/input/suggest.hpp"
#include "launcher/input/table.hpp"
#include "policies/cluster/profile.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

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
    const std::string text = read_text_file(path, "a topology");
    if (lower_case(text).find("switchname=") != std::string::npos) {
        read_slurm(text);
    } else {
        read_table(text);
    }
}

/// A switch or node with several parents, as in a fat tree, goes by the first.
void TopologyFile::read_slurm(std::string_view text) {
    std::map<std::string, std::string> parent_of_switch;
    for (Where where{file_, 1}; !text.empty(); ++where.line) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(text.size(), line.size() + 1));
        std::map<std::string, std::string> settings = settings_in(line, where);
        for (const std::string& node : expand_host_list(settings["nodes"], where)) {
            switches_.try_emplace(short_host_name(node), 1, settings["switchname"]);
        }
        for (const std::string& child : expand_host_list(settings["switches"], where)) {
            parent_of_switch.try_emplace(child, settings["switchname"]);
        }
    }
    for (auto& [node, path] : switches_) {
        while (parent_of_switch.contains(path.back()) && path.size() < most_levels) {
            path.push_back(parent_of_switch[path.back()]);
        }
    }
}

void TopologyFile::read_table(std::string_view text) {
    const Table table(file_, text, "node");
    const std::size_t node = table.column("node");
    for (const Table::Row& row : table.rows()) {
        // From the top down, so that "switch 1" of two racks are two switches.
        std::vector<std::string> path;
        for (std::size_t column = row.cells.size(); column-- > 0;) {
            if (column == node || table.header().cells[column].empty()) continue;
            if (row.cells[column].empty()) {
                table.reject(row, column, "but must name what the node is under");
            }
            std::string name = on_one_line(row.cells[column]);
            std::ranges::replace(name, ' ', '_');
            path.insert(path.begin(), path.empty() ? name : path.front() + "/" + name);
        }
        for (const std::string& name : expand_host_list(row.cells[node], table.where(row))) {
            if (!switches_.try_emplace(short_host_name(name), path).second) {
                table.reject(row, node, "which has a row already; remove one");
            }
        }
    }
}

void TopologyFile::apply_to(Cluster& cluster) const {
    for (Node& node : cluster.nodes) {
        const auto found = switches_.find(short_host_name(node.name));
        if (found == switches_.end()) {
            throw InputError(fmt::format("{}: node {} is unknown here; add it under its switch",
                                         file_, in_quotes(node.name)));
        }
        node.switches = found->second;
    }
}

}  // namespace berth
