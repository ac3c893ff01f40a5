#include "launcher/input/site.hpp"

#include <fmt/format.h>

#include "launcher/input/carbon.hpp"
#include "launcher/input/table.hpp"
#include "launcher/input/toml_file.hpp"
#include "launcher/tables/tables.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

std::vector<CloudPrice> parse_cloud_prices(const std::string& file, std::string_view text) {
    const Table table(file, text, "device");
    const std::size_t device = table.column("device");
    const std::size_t low = table.column("preemptible_usd_per_hour");
    const std::size_t high = table.column("on_demand_usd_per_hour");
    const std::array notes{table.find_column("basis"), table.find_column("as_of")};

    std::vector<CloudPrice> prices;
    for (const Table::Row& row : table.rows()) {
        CloudPrice price{row.cells[device], {table.amount(row, low), table.amount(row, high)}};
        if (price.device.empty()) table.reject(row, device, "but must name a device, such as H100");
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

/// Puts the setting's place before whatever `check` finds wrong with its value.
void check_at(const Setting& setting, const auto& check) {
    try {
        check();
    } catch (const InputError& error) {
        setting.where().reject(error.what());
    }
}

}  // namespace

Site Site::read(const Setting& table, const std::filesystem::path& base) {
    table.allow_only({"pue", "carbon", "electricity_usd_per_kwh", "cloud_prices"}, "[site]");
    Site site;
    if (const auto pue = table.find("pue")) site.pue = pue->number(1);
    if (const auto price = table.find("electricity_usd_per_kwh")) {
        site.electricity_usd_per_kwh = price->number(0);
    }
    if (const auto carbon = table.find("carbon")) {
        const std::string given = carbon->word();
        check_at(*carbon, [&] { require_known_carbon(given); });
        site.carbon = given;
    }
    if (const auto prices = table.find("cloud_prices")) {
        const std::filesystem::path file = base / prices->text();
        check_at(*prices,
                 [&] { site.cloud_prices_table = read_text_file(file, "a table of prices"); });
        site.cloud_prices_file = file;
        std::ignore = site.cloud_prices();
    }
    return site;
}

Site Site::from_rows(const std::vector<SiteRow>& rows) {
    Site site;
    for (const auto& [setting, value] : rows) {
        if (setting == "pue") site.pue = to_double(value);
        if (setting == "carbon") site.carbon = value;
        if (setting == "electricity_usd_per_kwh") site.electricity_usd_per_kwh = to_double(value);
        if (setting == "cloud_prices") site.cloud_prices_file = value;
        if (setting == "cloud_prices_table") site.cloud_prices_table = value;
    }
    return site;
}

std::vector<SiteRow> Site::rows() const {
    std::vector<SiteRow> rows;
    const auto add = [&](const char* setting, const auto& value) {
        if (value) rows.push_back({setting, valid_utf8(fmt::to_string(*value))});
    };
    add("pue", pue);
    add("carbon", carbon);
    add("electricity_usd_per_kwh", electricity_usd_per_kwh);
    add("cloud_prices", cloud_prices_file);
    if (cloud_prices_file) rows.push_back({"cloud_prices_table", cloud_prices_table});
    return rows;
}

std::vector<CloudPrice> Site::cloud_prices() const {
    if (cloud_prices_file) return parse_cloud_prices(*cloud_prices_file, cloud_prices_table);
    return parse_cloud_prices("the built-in prices", built_in::cloud_gpu_prices());
}

}  // namespace berth
