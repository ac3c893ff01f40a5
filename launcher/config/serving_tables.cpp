#include "launcher/config/serving_tables.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/input/quantities.hpp"
#include "base/input/table.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_variants = 16;
constexpr std::size_t most_per_device = 64;
constexpr std::size_t most_devices = 100'000;
constexpr std::size_t most_models_on_instances = 1000;
constexpr std::size_t most_latency_samples = 4'000'000;
constexpr std::size_t most_layouts = 1000;
constexpr std::size_t most_batch_rows = 200'000;

Table table_in(const std::filesystem::path& path, std::string_view kind,
               std::string_view key_columns) {
    return {path.string(), read_file_or_pipe(path, kind), key_columns};
}

bool is_same_name(std::string_view one, std::string_view other) {
    return one == other || lower_case(one) == lower_case(other);
}

const std::string& name_in(const Table& table, const Table::Row& row, std::size_t column) {
    if (row.cells[column].empty()) table.reject(row, column, "must be a name");
    return row.cells[column];
}

std::size_t count_in(const Table& table, const Table::Row& row, std::size_t column,
                     std::size_t most) {
    const std::size_t count = table.whole_number(row, column, 1);
    if (count > most) table.reject(row, column, fmt::format("must be {} or less", most));
    return count;
}

std::vector<Seconds> times_in(const Table& table, const Table::Row& row, std::size_t column) {
    std::vector<Seconds> times;
    const std::vector<std::string_view> words = split(row.cells[column]);
    for (const std::string_view word : words) {
        // A list is text to a spreadsheet, which groups thousands only in a lone number.
        const std::optional<double> number = number_with_either_mark(word);
        times.push_back(
            (number && words.size() == 1 ? table.number(row, column) : number.value_or(0)) / 1000);
    }
    if (times.empty() || !std::ranges::all_of(times, [](Seconds time) {
            return time >= 1e-9 && time < seconds_per_day;
        })) {
        table.reject(row, column,
                     "must be milliseconds above 0 and under a day, with spaces between them");
    }
    return times;
}

/// The name's place among the names, to which a new name is added.
std::size_t place_of(const std::string& name, std::vector<std::string>& names) {
    const auto found = std::ranges::find_if(
        names, [&](const std::string& known) { return is_same_name(known, name); });
    if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
    names.push_back(name);
    return names.size() - 1;
}

}  // namespace

LatencyTable::LatencyTable(const std::filesystem::path& path) : file_(path.string()) {
    const Table table = table_in(path, "a table of latencies", "instance");
    const std::size_t model = table.column("model variant");
    const std::size_t instance = table.column("instance");
    const std::size_t batch = table.column("batch");
    table.reject_near_misses({"samples_ms", "independent_rows"});
    const auto independent = table.find_column("independent_rows");
    const auto samples = table.find_column("samples_ms");
    const std::size_t times = samples ? *samples : table.column("mean_ms");
    std::map<std::pair<std::string, std::string>, std::size_t> places;
    std::size_t sample_count = 0;
    for (const Table::Row& row : table.rows()) {
        if (independent && table.whole_number(row, *independent, 0) == 0) {
            has_independent_rows_ = false;
        }
        const std::string& its_model = name_in(table, row, model);
        const std::string& its_instance = name_in(table, row, instance);
        const auto [place, is_new] =
            places.try_emplace({lower_case(its_model), lower_case(its_instance)}, entries_.size());
        if (is_new) entries_.push_back({its_model, its_instance});
        const std::vector<Seconds> its_times = times_in(table, row, times);
        sample_count += its_times.size();
        if (entries_.size() > most_models_on_instances || sample_count > most_latency_samples) {
            table.where(row).reject(
                fmt::format("the table is past the limit of {} times, or of {} pairs of a model "
                            "and an instance; keep those that are used",
                            most_latency_samples, most_models_on_instances));
        }
        std::ranges::copy(its_times, std::back_inserter(entries_[place->second].samples[count_in(
                                         table, row, batch, LatencyModel::most_items)]));
    }
}

Words LatencyTable::models() const {
    Words names;
    for (const Entry& entry : entries_) {
        if (std::ranges::count(names, entry.model) == 0) names.emplace_back(entry.model);
    }
    return names;
}

Words LatencyTable::instances_of(std::string_view model) const {
    Words names;
    for (const Entry& entry : entries_) {
        if (is_same_name(entry.model, model)) names.emplace_back(entry.instance);
    }
    if (names.empty()) {
        Where{file_}.reject(
            fmt::format("has no model {}; {}", in_quotes(model), suggest(model, models())));
    }
    return names;
}

SharedLatencyModel LatencyTable::at(std::string_view model, std::string_view instance) const {
    for (const Entry& entry : entries_) {
        if (!is_same_name(entry.model, model) || !is_same_name(entry.instance, instance)) continue;
        std::vector<LatencyModel::Row> rows;
        rows.reserve(entry.samples.size());
        for (const auto& [items, samples] : entry.samples) rows.push_back({items, samples});
        return std::make_shared<LatencyModel>(std::move(rows));
    }
    Where{file_}.reject(fmt::format("has no times for {} on {}; {}", in_quotes(model),
                                    in_quotes(instance), suggest(instance, instances_of(model))));
}

std::map<std::string, InstancePrice> read_instance_prices(const std::filesystem::path& path) {
    const Table table = table_in(path, "a table of prices", "instance");
    const std::size_t instance = table.column("instance");
    const std::size_t price = table.column("usd_per_hour");
    table.reject_near_misses({"replicas"});
    const auto replicas = table.find_column("replicas");
    std::map<std::string, InstancePrice> prices;
    for (const Table::Row& row : table.rows()) {
        const InstancePrice given{table.amount(row, price),
                                  replicas ? count_in(table, row, *replicas, most_per_device) : 1};
        if (given.usd_per_hour < 1e-6) table.reject(row, price, "must be above 0");
        if (prices.try_emplace(lower_case(name_in(table, row, instance)), given).first->second !=
            given) {
            table.reject(row, instance, "has another price above; remove one of the rows");
        }
    }
    return prices;
}

SizeMix read_batches(const std::filesystem::path& path, const std::optional<std::string>& suite) {
    const Table table = table_in(path, "a table of batch sizes", "batch");
    const std::size_t batch = table.column("batch");
    const std::size_t probability = table.column("probability weight");
    const auto suite_column = suite ? table.column("suite") : table.find_column("suite");
    table.require_at_most(most_batch_rows, "rows");
    std::set<std::string> suites;
    std::vector<SizeMix::Share> shares;
    for (const Table::Row& row : table.rows()) {
        if (suite_column) suites.insert(lower_case(row.cells[*suite_column]));
        if (suite_column && suites.size() > 1 && !suite) {
            table.reject(row, *suite_column, "is the table's second; choose one by --suite");
        }
        if (suite && suite_column && !is_same_name(row.cells[*suite_column], *suite)) continue;
        const SizeMix::Share share{count_in(table, row, batch, LatencyModel::most_items),
                                   table.amount(row, probability)};
        if (share.probability > 1e15) table.reject(row, probability, "is too large to be one");
        if (share.probability > 0) shares.push_back(share);
    }
    if (shares.empty()) {
        Where{path.string()}.reject(
            suite ? fmt::format("has no batches of the suite {}; {}", in_quotes(*suite),
                                suggest(*suite, Words(suites.begin(), suites.end())))
                  : "every probability is 0; give some batch a weight");
    }
    return SizeMix(std::move(shares));
}

std::vector<Arrival> read_arrivals(const std::filesystem::path& path) {
    constexpr std::string_view time_names = "arrival_s arrival time_s time seconds";
    const std::string text = read_file_or_pipe(path, "a trace of requests");
    const bool has_one_column = text.find_first_of(",;\t") == std::string::npos;
    const Table table = has_one_column ? Table::as_typed(path.string(), text, {"arrival_s"})
                                       : Table(path.string(), text, time_names);
    const std::size_t time = table.column(time_names);
    table.reject_near_misses({"batch"});
    const auto batch = table.find_column("batch items");
    std::vector<Arrival> arrivals;
    for (const Table::Row& row : table.rows()) {
        arrivals.push_back({table.amount(row, time),
                            batch ? count_in(table, row, *batch, LatencyModel::most_items) : 1});
        if (arrivals.back().time > longest_time) table.reject(row, time, "must be in seconds");
    }
    std::ranges::stable_sort(arrivals, {}, &Arrival::time);
    const Time start = arrivals.front().time;
    for (Arrival& arrival : arrivals) arrival.time -= start;
    return arrivals;
}

Layouts read_layouts(const std::filesystem::path& path, const LatencyTable& latencies) {
    const Table table = table_in(path, "a table of layouts", "variant");
    table.require_at_most(most_layouts, "layouts");
    std::map<std::pair<std::size_t, std::string>, SharedLatencyModel> models;
    Layouts layouts;
    Catalogue& catalogue = layouts.catalogue;
    for (const Table::Row& row : table.rows()) {
        const auto amount = [&](std::string_view name) {
            return table.amount(row, table.column(name));
        };
        const auto agreed = [&](auto& values, std::size_t place, auto value,
                                std::string_view name) {
            if (place == values.size()) values.push_back(value);
            if (values[place] != value || value == 0) {
                table.reject(row, table.column(name),
                             "must be above 0, and the same as in the rows above");
            }
        };
        const std::string& name = name_in(table, row, table.column("variant"));
        const std::size_t variant = place_of(name, layouts.variants);
        if (variant == most_variants) {
            table.reject(row, table.column("variant"),
                         fmt::format("is one too many; there may be {}", most_variants));
        }
        const std::size_t kind =
            place_of(name_in(table, row, table.column("device")), layouts.devices);
        agreed(catalogue.accuracies, variant, amount("accuracy"), "accuracy");
        agreed(catalogue.slots, kind, count_in(table, row, table.column("devices"), most_devices),
               "devices");
        if (variant == catalogue.deployments.size()) catalogue.deployments.push_back({variant});

        auto config = std::ranges::find_if(catalogue.configs, [&](const ReplicaConfig& known) {
            return known.deployment == variant && known.kind == kind;
        });
        if (config == catalogue.configs.end()) {
            config = catalogue.configs.insert(config, {variant, kind, 1, amount("idle_watts")});
        }
        if (amount("busy_watts") < config->idle_cost_rate || amount("busy_watts") == 0) {
            table.reject(row, table.column("busy_watts"),
                         "must be the whole device's, and so at least idle_watts");
        }
        const std::string& instance = name_in(table, row, table.column("instance"));
        SharedLatencyModel& model = models[{variant, lower_case(instance)}];
        if (!model) model = latencies.at(name, instance);
        config->sharings.push_back({count_in(table, row, table.column("replicas"), most_per_device),
                                    model, amount("busy_watts") - config->idle_cost_rate});
    }
    return layouts;
}

}  // namespace berth::launcher
