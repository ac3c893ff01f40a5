#include "launcher/config/profile_file.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/text/csv.hpp"
#include "base/input/table.hpp"
#include "base/text.hpp"
#include "policies/cluster/interconnect.hpp"
#include "policies/core/statistics.hpp"

namespace berth::launcher {
namespace {

constexpr std::string_view score_prefix = "score_";

/// Wider than any real spread, and narrow enough that products and ratios of scores stay finite.
constexpr double lowest_ratio = 1e-6;
constexpr double highest_ratio = 1e6;

constexpr std::size_t most_profile_rows = 250'000;
constexpr std::size_t most_classes = 64;

std::string cost_column(std::size_t level) {
    return "cost_across_" + crossing_at(level);
}

class ProfileReader {
public:
    ProfileReader(const std::filesystem::path& path, ProfileUse use)
        : table_(path, read_file_or_pipe(path, "a profile"), "node"), use_(use) {
        for (const std::string& heading : table_.header().cells) {
            const std::string name = Table::plain_name(heading);
            if (!name.starts_with(score_prefix) || name == score_prefix) continue;
            const std::string plain_class = name.substr(score_prefix.size());
            const bool is_standard = std::ranges::count(probed_classes, plain_class) > 0;
            profile_.classes.push_back(
                is_standard ? plain_class : printable(heading.substr(score_prefix.size())));
            scores_.push_back(table_.column(name));
            bins_.push_back(table_.find_column("bin_" + plain_class));
        }
        if (scores_.size() > most_classes) {
            table_.where(table_.header())
                .reject(fmt::format("the header is past the limit of {} scores; keep those of the "
                                    "classes that jobs have",
                                    most_classes));
        }
        if (scores_.empty()) {
            table_.where(table_.header())
                .reject(
                    "the header names no scores; add a column for each class, such as "
                    "score_compute");
        }
    }

    Profile read() {
        table_.require_at_most(most_profile_rows, "slots");
        table_.reject_near_misses({"slot", "device", "island", "switches", "cost_across_nodes"});
        for (const Table::Row& row : table_.rows()) {
            ProfileRow& slot = profile_.rows.emplace_back(identity_in(row));
            for (const std::size_t column : scores_) {
                slot.scores.push_back(
                    ratio(row, column, "the slot's time over the median slot's, such as 1.25"));
            }
            for (const auto& column : bins_) {
                slot.bins.push_back(column ? ratio(row, *column, "the centre of the score's bin")
                                           : 0);
            }
            if (device_) slot.device = on_one_line(row.cells[*device_]);
            if (memory_ && !row.cells[*memory_].empty()) {
                slot.memory_bytes =
                    static_cast<std::uint64_t>(std::min(table_.amount(row, *memory_), 1e18));
            }
            if (ram_ && !row.cells[*ram_].empty()) {
                slot.node_ram_bytes = std::floor(std::min(table_.amount(row, *ram_), 1e18));
            }
            if (island_) slot.island = static_cast<int>(table_.whole_number(row, *island_, 0));
            if (switches_) slot.switches = switches_in(row, *switches_);
        }
        for (std::size_t level = node_level; level < most_levels; ++level) read_link_cost(level);
        return std::move(profile_);
    }

private:
    ProfileRow identity_in(const Table::Row& row) {
        ProfileRow slot{.node = on_one_line(row.cells[node_]), .line = row.line};
        const bool is_unknown = std::ranges::count(split("-1 ? - na n/a nan none null unknown"),
                                                   lower_case(slot.node)) > 0;
        if (slot.node.empty() || (is_unknown && use_ == ProfileUse::whole_cluster)) {
            table_.reject(row, node_, "an unknown node; name the slot's node, or remove the row");
        }
        slot.slot = slot_ ? static_cast<int>(table_.whole_number(row, *slot_, 0))
                          : rows_of_node_[slot.node]++;
        require_new(row, fmt::format("slot {}:{}", slot.node, slot.slot));
        if (uuid_) slot.uuid = row.cells[*uuid_];
        if (!slot.uuid.empty()) require_new(row, "device " + slot.uuid);
        return slot;
    }

    [[nodiscard]] std::vector<std::string> switches_in(const Table::Row& row,
                                                       std::size_t column) const {
        const std::vector<std::string_view> names = split(row.cells[column]);
        if (names.size() > most_levels) {
            table_.reject(row, column,
                          fmt::format("past the limit of {} levels; keep the lowest", most_levels));
        }
        return {names.begin(), names.end()};
    }

    void require_new(const Table::Row& row, const std::string& what) {
        const auto [earlier, is_new] = line_of_.emplace(what, row.line);
        if (!is_new) {
            table_.where(row).reject(fmt::format("{} already has a row, on line {}; remove one",
                                                 printable(what), earlier->second));
        }
    }

    [[nodiscard]] double ratio(const Table::Row& row, std::size_t column,
                               std::string_view meaning) const {
        const double value = table_.amount(row, column);
        if (value < lowest_ratio || value > highest_ratio) {
            table_.reject(row, column, fmt::format("but must be {}", meaning));
        }
        return value;
    }

    void read_link_cost(std::size_t level) {
        const auto column = table_.find_column(cost_column(level));
        std::vector<double> costs;
        for (const Table::Row& row : table_.rows()) {
            if (column && !row.cells[*column].empty()) {
                costs.push_back(ratio(row, *column,
                                      "a collective's time there over its time within an island"));
            }
        }
        if (!costs.empty()) profile_.link_costs[level] = median(costs);
    }

    Table table_;
    ProfileUse use_;
    std::size_t node_ = table_.column("node");
    std::optional<std::size_t> slot_ = table_.find_column("slot");
    std::optional<std::size_t> uuid_ = table_.find_column("uuid");
    std::optional<std::size_t> device_ = table_.find_column("device");
    std::optional<std::size_t> memory_ = table_.find_column("memory_bytes");
    std::optional<std::size_t> ram_ = table_.find_column("node_ram_bytes");
    std::optional<std::size_t> island_ = table_.find_column("island");
    std::optional<std::size_t> switches_ = table_.find_column("switches");
    std::vector<std::size_t> scores_;
    std::vector<std::optional<std::size_t>> bins_;
    std::map<std::string, int> rows_of_node_;
    std::map<std::string, std::size_t> line_of_;
    Profile profile_;
};

}  // namespace

Profile read_profile(const std::filesystem::path& path, ProfileUse use) {
    return ProfileReader(path, use).read();
}

std::string profile_as_csv(const Profile& profile) {
    analysis::CsvColumns columns;
    const auto add = [&](std::string heading, const auto& cell_of) {
        std::vector<std::string> cells;
        cells.reserve(profile.rows.size());
        for (const ProfileRow& row : profile.rows) cells.push_back(fmt::to_string(cell_of(row)));
        if (std::ranges::count(cells, "") < std::ssize(cells)) {
            columns.emplace_back(std::move(heading), std::move(cells));
        }
    };
    add("node", [](const ProfileRow& row) { return row.node; });
    add("slot", [](const ProfileRow& row) { return row.slot; });
    for (std::size_t i = 0; i < profile.classes.size(); ++i) {
        add("score_" + profile.classes[i], [&](const ProfileRow& row) { return row.scores[i]; });
    }
    for (std::size_t i = 0; i < profile.classes.size(); ++i) {
        add("noise_" + profile.classes[i], [&](const ProfileRow& row) {
            return row.noise.empty() ? "" : fmt::to_string(row.noise[i]);
        });
    }
    add("uuid", [](const ProfileRow& row) { return row.uuid; });
    add("device", [](const ProfileRow& row) { return row.device; });
    add("memory_bytes", [](const ProfileRow& row) {
        return row.memory_bytes == 0 ? "" : std::to_string(row.memory_bytes);
    });
    add("node_ram_bytes", [](const ProfileRow& row) {
        return row.node_ram_bytes == unlimited_bytes ? ""
                                                     : fmt::format("{:.0f}", row.node_ram_bytes);
    });
    add("island",
        [](const ProfileRow& row) { return row.island ? std::to_string(*row.island) : ""; });
    add("switches",
        [](const ProfileRow& row) { return fmt::to_string(fmt::join(row.switches, " ")); });
    for (const auto& cost : profile.link_costs) {
        add(cost_column(cost.first), [&](const ProfileRow& /*row*/) { return cost.second; });
    }
    return analysis::csv_text(columns);
}

}  // namespace berth::launcher
