#include "launcher/config/pairs_file.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include <fmt/format.h>

#include "analysis/replay/scenario.hpp"
#include "analysis/text/words.hpp"
#include "base/input/table.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "policies/cluster/device_kinds.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_pair_rows = 200'000;
constexpr std::size_t most_paired_devices = 1000;

/// Noise can put a job a little ahead of its speed alone, but not this far.
constexpr double highest_pair_speed = 1.5;
constexpr double lowest_pair_speed = 1e-4;

/// A row with its classes in lower case and in order, so that both ways to write it are one.
struct PairRow {
    std::size_t line = 0;
    std::string device;
    std::pair<std::string, double> first;
    std::pair<std::string, double> second;

    [[nodiscard]] bool agrees_with(const PairRow& other) const {
        return first == other.first && second == other.second;
    }
};

class PairsReader {
public:
    PairsReader(const std::string& file, std::string_view text, const Cluster& cluster,
                const Scores& scores)
        : file_(file),
          table_(file, text, "device class_a class_b speed_a speed_b"),
          cluster_(&cluster),
          kinds_(cluster, scores) {
        table_.require_at_most(most_pair_rows, "pairs");
        for (const ClassId id : scores.ids()) {
            const std::string_view name = analysis::class_without_sweep(scores[id].name);
            std::vector<ClassId>& ids = ids_[lower_case(name)];
            if (ids.empty()) classes_.push_back(name);
            ids.push_back(id);
        }
        for (const DeviceId id : kinds_.ids()) {
            typical_.slots.add(cluster.slots[kinds_[id].slots.front()]);
        }
    }

    PairTable read() {
        for (const Table::Row& row : table_.rows()) add(pair_in(row));
        if (chosen_.empty()) reject_as_useless();
        PairTable pairs;
        for (const auto& [key, row] : chosen_) enter(std::get<DeviceId>(key), *row, pairs);
        return pairs;
    }

private:
    [[nodiscard]] std::string name_in(const Table::Row& row, std::size_t column,
                                      std::string_view meaning) const {
        if (row.cells[column].empty()) {
            table_.reject(row, column, fmt::format("but must name {}", meaning));
        }
        return lower_case(row.cells[column]);
    }

    [[nodiscard]] double speed_in(const Table::Row& row, std::size_t column) const {
        const double speed = table_.amount(row, column);
        if (speed > highest_pair_speed) {
            table_.reject(row, column,
                          "which looks like a rate or a percentage; divide the job's speed in the "
                          "pair by its speed alone, to give a number from 0 to about 1");
        }
        if (speed > 0 && speed < lowest_pair_speed) {
            table_.reject(row, column,
                          "at which the job would all but stop; write 0 if the two cannot run "
                          "together");
        }
        return speed;
    }

    [[nodiscard]] PairRow pair_in(const Table::Row& row) const {
        PairRow pair{row.line,
                     name_in(row, device_, "a device, such as V100, or gpu for any"),
                     {name_in(row, class_a_, "a class of job"), speed_in(row, speed_a_)},
                     {name_in(row, class_b_, "a class of job"), speed_in(row, speed_b_)}};
        if (pair.second < pair.first) std::swap(pair.first, pair.second);
        return pair;
    }

    const std::vector<DeviceId>& kinds_named(const PairRow& row) {
        const auto [named, is_new] = kinds_by_name_.try_emplace(row.device);
        if (!is_new) return named->second;
        if (kinds_by_name_.size() > most_paired_devices) {
            Where{file_, row.line}.reject(
                fmt::format("the file is past the limit of {} devices; keep those of the cluster",
                            most_paired_devices));
        }
        const Pool pool = typical_.pool_of(row.device, 0);
        for (const DeviceId kind : kinds_.ids()) {
            if (pool[id_at<SlotId>(index_of(kind))]) named->second.push_back(kind);
        }
        return named->second;
    }

    [[noreturn]] void reject_conflict(const PairRow& pair, std::size_t earlier_line) const {
        Where{file_, pair.line}.reject(fmt::format(
            "{} beside {} on {} already has other speeds, on line {}; keep one of the two rows",
            in_quotes(pair.first.first), in_quotes(pair.second.first), in_quotes(pair.device),
            earlier_line));
    }

    void add(const PairRow& given) {
        const auto [entry, is_new] =
            rows_.try_emplace({given.device, given.first.first, given.second.first}, given);
        const PairRow& row = entry->second;
        if (!given.agrees_with(row)) reject_conflict(given, row.line);
        const std::vector<DeviceId>& kinds = kinds_named(row);
        if (!is_new || !ids_.contains(row.first.first) || !ids_.contains(row.second.first)) return;
        for (const DeviceId kind : kinds) {
            choose(chosen_[{kind, row.first.first, row.second.first}], row);
        }
    }

    /// Of two names that cover one kind, as "A100" and "A100 80GB" do, the narrower wins.
    void choose(const PairRow*& chosen, const PairRow& row) const {
        const auto is_wider = [](const PairRow& one, const PairRow& other) {
            return names_device(one.device, other.device + " gpu") &&
                   !names_device(other.device, one.device + " gpu");
        };
        if (chosen == nullptr || is_wider(*chosen, row)) {
            chosen = &row;
        } else if (!is_wider(row, *chosen) && !row.agrees_with(*chosen)) {
            reject_conflict(row, chosen->line);
        }
    }

    void enter(DeviceId device, const PairRow& row, PairTable& pairs) const {
        double of_first = row.first.second;
        double of_second = row.second.second;
        if (row.first.first == row.second.first && std::min(of_first, of_second) > 0) {
            of_first = of_second = (of_first + of_second) / 2;
        }
        for (const ClassId first : ids_.at(row.first.first)) {
            for (const ClassId second : ids_.at(row.second.first)) {
                pairs.add(device, first, second, of_first, of_second);
            }
        }
    }

    /// Tells what is amiss with the first row that names one of the devices, or else with the
    /// first.
    [[noreturn]] void reject_as_useless() const {
        for (const Table::Row& row : table_.rows()) {
            if (kinds_by_name_.at(lower_case(row.cells[device_])).empty()) continue;
            const std::size_t column =
                ids_.contains(lower_case(row.cells[class_a_])) ? class_b_ : class_a_;
            table_.reject(
                row, column,
                fmt::format("for which there are no scores, and no other row applies either; {}",
                            suggest(row.cells[column], classes_)));
        }
        table_.reject(table_.rows().front(), device_,
                      fmt::format("but the slots are {}, and no other row applies either; name one "
                                  "of those, or gpu for any GPU",
                                  analysis::describe_devices(*cluster_)));
    }

    std::string file_;
    Table table_;
    const Cluster* cluster_;
    DeviceKinds kinds_;
    Cluster typical_;  ///< One slot of each kind, in their order.
    Words classes_;
    std::size_t device_ = table_.column("device");
    std::size_t class_a_ = table_.column("class_a");
    std::size_t class_b_ = table_.column("class_b");
    std::size_t speed_a_ = table_.column("speed_a");
    std::size_t speed_b_ = table_.column("speed_b");
    /// A replayed sweep with learnt speeds has a class to itself, so a name may stand for several.
    std::map<std::string, std::vector<ClassId>> ids_;
    std::map<std::string, std::vector<DeviceId>> kinds_by_name_;
    std::map<std::tuple<std::string, std::string, std::string>, PairRow> rows_;
    std::map<std::tuple<DeviceId, std::string_view, std::string_view>, const PairRow*> chosen_;
};

}  // namespace

PairTable read_pairs(const std::string& file, std::string_view text, const Cluster& cluster,
                     const Scores& scores) {
    return PairsReader(file, text, cluster, scores).read();
}

}  // namespace berth::launcher
