#include "launcher/pricing/devices.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "launcher/input/table.hpp"
#include "launcher/tables/tables.hpp"
#include "policies/cluster/cluster.hpp"
#include "runtime/base/text.hpp"

namespace berth {

std::vector<CloudPrice> parse_cloud_prices(const std::string& file, std::string_view text) {
    const Table table(file, text, "device");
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
    std::optional<RatedModel> spelt_out;
    std::vector<RatedModel> candidates;
    for (const Table::Row& row : table.rows()) {
        const RatedModel model{row.cells[table.column("model")],
                               table.amount(row, table.column("tdp_w"))};
        if (names_device(model.name, device) &&
            (!spelt_out || model.name.size() > spelt_out->name.size())) {
            spelt_out = model;
        }
        if (names_device(device,
                         fmt::format("{} {}", row.cells[table.column("vendor")], model.name))) {
            candidates.push_back(model);
        }
    }
    return spelt_out ? std::vector{*spelt_out} : candidates;
}

std::optional<double> rated_watts(std::string_view device) {
    const std::vector<RatedModel> models = rated_models(device);
    if (models.empty() || std::ranges::count(models, models.front().watts, &RatedModel::watts) !=
                              std::ssize(models)) {
        return std::nullopt;
    }
    return models.front().watts;
}

}  // namespace berth
