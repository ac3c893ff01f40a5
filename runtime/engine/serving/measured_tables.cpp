#include "runtime/engine/serving/measured_tables.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/text/csv.hpp"
#include "base/text.hpp"
#include "policies/core/statistics.hpp"

namespace berth::runtime {
namespace {

class Sheet {
public:
    explicit Sheet(std::string_view headings) {
        for (const std::string_view heading : split(headings)) {
            columns_.push_back({std::string(heading), {}});
        }
    }

    void add(const auto&... cells) {
        auto column = columns_.begin();
        ((column++)->second.push_back(fmt::to_string(cells)), ...);
    }

    void write(const std::filesystem::path& path) const {
        analysis::write_file(path, analysis::csv_text(columns_));
    }

private:
    analysis::CsvColumns columns_;
};

void add_rows(const std::string& variant, const std::string& instance, const LatencyModel& model,
              bool has_independent_rows, Sheet& sheet) {
    for (const LatencyModel::Row& row : model.rows()) {
        std::vector<double> ms;
        ms.reserve(row.samples.size());
        for (const Seconds sample : row.samples) {
            ms.push_back(std::max(1.0, std::round(1e7 * sample)) / 1e4);
        }
        std::ranges::sort(ms);
        sheet.add(variant, instance, has_independent_rows ? 1 : 0, row.items, ms.size(),
                  fmt::format("{:.4f}", mean(ms)), fmt::format("{:.4f}", median(ms)),
                  ms[ms.size() * 99 / 100], fmt::join(ms, " "));
    }
}

}  // namespace

void write_measured_tables(const record::RunFolder& folder, const ReplicaCandidates& candidates,
                           const SizeMix& sizes) {
    Sheet latencies("model instance independent_rows batch n mean_ms p50_ms p99_ms samples_ms");
    Sheet prices("instance usd_per_hour replicas");
    Sheet layouts("variant accuracy device devices replicas instance idle_watts busy_watts");
    const Catalogue catalogue = candidates.catalogue();
    std::set<std::pair<std::string, std::string>> timed;
    std::set<std::string> priced;
    for (std::size_t i = 0; i < candidates.all.size(); ++i) {
        const ReplicaConfig& config = catalogue.configs[i];
        const SlotKind& kind = candidates.kinds[config.kind];
        const std::string& variant = candidates.variant_of(candidates.all[i]);
        const std::string device =
            config.slots > 1 ? fmt::format("{}x{}", config.slots, kind.name) : kind.name;
        for (const Sharing& sharing : config.sharings) {
            std::string instance =
                sharing.replicas > 1 ? fmt::format("{}/{}", device, sharing.replicas) : device;
            if (!timed.emplace(variant, instance).second) {
                instance += fmt::format("-table{}", config.deployment + 1);
            }
            add_rows(variant, instance, *sharing.model,
                     candidates.spec().setting.rules.has_independent_items, latencies);
            if (!std::isnan(kind.usd_per_hour) && priced.insert(instance).second) {
                prices.add(instance, kind.usd_per_hour * static_cast<double>(config.slots),
                           sharing.replicas);
            }
            layouts.add(variant, catalogue.accuracies[catalogue.variant_of(i)], device,
                        kind.count / config.slots, sharing.replicas, instance,
                        config.idle_cost_rate, config.idle_cost_rate + sharing.busy_cost_rate);
        }
    }
    Sheet batches("batch probability");
    for (const auto& [items, probability] : sizes.shares()) batches.add(items, probability);

    latencies.write(folder.latency_table());
    prices.write(folder.price_table());
    layouts.write(folder.layout_table());
    batches.write(folder.batch_table());
}

}  // namespace berth::runtime
