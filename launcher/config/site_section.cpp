#include "launcher/config/site_section.hpp"

#include <fmt/format.h>

namespace berth::launcher {
namespace {

std::string text_of(const Setting& setting) {
    if (!setting.is_table() || setting.key() != "electricity_usd_per_kwh") return setting.word();
    std::string bands;
    for (const Setting& band : setting.entries()) {
        bands += fmt::format("{}{}={}", bands.empty() ? "" : ",", band.key(), band.word());
    }
    return bands;
}

analysis::Site::Value value_of(const Setting& setting) {
    const Where where = setting.where();
    return {text_of(setting), fmt::format("{}:{}: {}", where.file, where.line, setting.key()),
            "from [site]"};
}

}  // namespace

analysis::Site read_site(const Setting& table, const std::filesystem::path& base) {
    Words keys;
    for (const analysis::SiteKey& key : analysis::site_keys) keys.emplace_back(key.name);
    table.allow_only(keys, "[site]");

    analysis::Site site;
    for (const analysis::SiteKey& key : analysis::site_keys) {
        if (const auto setting = table.find(key.name)) site.set(key.name, value_of(*setting), base);
    }
    return site;
}

analysis::Site time_zone_in(const Setting& table) {
    analysis::Site site;
    if (const auto setting = table.find("time_zone")) site.set("time_zone", value_of(*setting));
    return site;
}

}  // namespace berth::launcher
