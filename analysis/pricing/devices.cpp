#include "analysis/pricing/devices.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "analysis/pricing/column_unit.hpp"
#include "analysis/pricing/device_name.hpp"
#include "analysis/tables/tables.hpp"
#include "base/input/table.hpp"
#include "base/text.hpp"
#include "policies/cluster/cluster.hpp"

namespace berth::analysis {

std::vector<CloudPrice> parse_cloud_prices(const std::string& file, std::string_view text,
                                           const Doubts& doubts) {
    constexpr std::size_t most_devices = 1000;
    const Table table(file, text, "device", doubts.provenance());
    table.require_at_most(most_devices, "devices");
    require_dollars(table, doubts);
    const std::size_t device = table.column("device");
    const std::size_t low = table.column("preemptible_usd_per_hour");
    const std::size_t high = table.column("on_demand_usd_per_hour");
    const std::array notes{table.find_column("basis"), table.find_column("as_of")};

    std::vector<CloudPrice> prices;
    std::map<std::string, std::pair<double, double>> known;
    for (const Table::Row& row : table.rows()) {
        CloudPrice price{row.cells[device], {table.amount(row, low), table.amount(row, high)}};
        if (price.device.empty()) table.reject(row, device, "but must name a device, such as H100");
        const std::pair range(price.per_hour.low_usd, price.per_hour.high_usd);
        if (known.try_emplace(lower_case(price.device), range).first->second != range) {
            table.reject(row, device, "which has another price already; remove one");
        }
        for (const auto& note : notes) {
            if (note && !row.cells[*note].empty()) {
                price.basis += (price.basis.empty() ? "" : ", as of ") + row.cells[*note];
            }
        }
        if (price.basis.empty()) price.basis = file;
        prices.push_back(std::move(price));
    }
    return prices;
}

const CloudPrice* find_price(const std::vector<CloudPrice>& prices, std::string_view device) {
    const DeviceName name(device);
    const CloudPrice* best = nullptr;
    std::pair<std::size_t, std::size_t> best_merit;
    std::vector<const CloudPrice*> longer;
    for (const CloudPrice& price : prices) {
        const DeviceName priced(price.device);
        if (name.words() > 0 && name.could_be(priced)) longer.push_back(&price);
        // A row with only a brand, as "NVIDIA" or "GPU", is for all that bear it.
        const bool applies =
            priced.words() > 0 ? priced.covers(name) : names_device(price.device, device);
        const std::pair merit(priced.words(), price.device.size());
        if (applies && merit > best_merit) {
            best = &price;
            best_merit = merit;
        }
    }
    // "A100" is not short for "A100 80GB" alone, though a table may have no other.
    const bool is_short = longer.size() == 1 &&
                          (DeviceName(longer[0]->device).memory.empty() || !name.memory.empty());
    return best == nullptr && is_short ? longer[0] : best;
}

std::string describe_price(const std::vector<CloudPrice>& prices, std::string_view device) {
    const CloudPrice* price = find_price(prices, device);
    if (price == nullptr) {
        return fmt::format("no price for {}; --cloud-prices takes a table that has one", device);
    }
    return fmt::format("{} at ${} to ${} an hour ({})", price->device, price->per_hour.low_usd,
                       price->per_hour.high_usd, price->basis);
}

std::vector<RatedModel> rated_models(std::string_view device) {
    static const Table table("the built-in ratings", built_in::gpu_tdp(), "model");
    const DeviceName name(device);
    std::vector<RatedModel> models;
    for (const Table::Row& row : table.rows()) {
        const std::string& model = row.cells[table.column("model")];
        if (!name.could_be(DeviceName(model))) continue;
        models.push_back(
            {model, table.amount(row, table.column("tdp_w")), row.cells[table.column("source")]});
    }
    return models;
}

std::optional<double> rated_watts(std::string_view device) {
    const std::vector<RatedModel> models = rated_models(device);
    if (models.empty() || std::ranges::count(models, models.front().watts, &RatedModel::watts) !=
                              std::ssize(models)) {
        return std::nullopt;
    }
    return models.front().watts;
}

}  // namespace berth::analysis
