#include "analysis/pricing/site.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/pricing/countries.hpp"
#include "base/errors.hpp"
#include "base/input/quantities.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// NESO's whole history is about 65 MB.
constexpr std::size_t largest_series_file = std::size_t{128} << 20U;
constexpr std::size_t largest_recorded_series_file = std::size_t{256} << 20U;

/// A row of the record, without which its files are read as Provenance::legacy has it.
constexpr std::string_view reader_setting = "reader_version";

/// Every snapshot of the record copies it. Of a larger file only the path is kept.
constexpr std::size_t largest_file_kept = std::size_t{4} << 20U;

bool names_a_file(std::string_view key, const std::string& text,
                  const std::filesystem::path& path) {
    if (key == "cloud_prices") return true;
    if (key == "carbon" && (parse_carbon_intensity(text) || country_intensity(text, 0))) {
        return false;
    }
    if (key != "carbon" && (key != "electricity_usd_per_kwh" || to_double(text))) return false;
    std::error_code absent;
    const std::string ending = lower_case(path.extension().string());
    return exists(path, absent) || ending == ".csv" || ending == ".json" || ending == ".txt";
}

std::string read_rates(const std::filesystem::path& path, Provenance provenance,
                       Site::Pipes pipes) {
    const std::size_t largest =
        provenance == Provenance::given ? largest_series_file : largest_recorded_series_file;
    return pipes == Site::Pipes::allowed ? read_file_or_pipe(path, "a table", largest)
                                         : read_text_file(path, "a table", largest);
}

}  // namespace

void Site::Value::reject(std::string_view problem) const {
    throw InputError(abridged(fmt::format("{} {}", label, problem)));
}

Site Site::from_rows(const std::vector<record::SiteRow>& rows) {
    const Provenance provenance =
        std::ranges::count(rows, reader_setting, &record::SiteRow::setting) > 0
            ? Provenance::recorded
            : Provenance::legacy;
    Site site;
    for (const record::SiteRow& row : rows) {
        if (row.setting.ends_with(record::file_text_suffix)) {
            const std::size_t length = row.setting.size() - record::file_text_suffix.size();
            site.values_[row.setting.substr(0, length)].file_text =
                std::make_shared<const std::string>(row.value);
        } else if (row.setting != reader_setting) {
            site.values_[row.setting] = {row.value, "the run's " + row.setting, "as it was run",
                                         nullptr, provenance};
        }
    }
    return site;
}

void Site::set(const std::string& key, Value value, const std::filesystem::path& base,
               Pipes pipes) {
    if (key == "preset") apply_preset(value);
    if (const std::filesystem::path path = base / value.text; names_a_file(key, value.text, path)) {
        try {
            value.file_text =
                std::make_shared<const std::string>(read_rates(path, value.provenance, pipes));
        } catch (const InputError& error) {
            value.reject(fmt::format("names {}", error.what()));
        }
        value.text = value.file_text->size() > largest_file_kept ? absolute(path) : path;
    }
    values_[key] = std::move(value);
}

void Site::apply_preset(const Value& preset) {
    static const std::map<std::string, std::string> carbon{{"strubell-2019", "0.954lb/kWh"},
                                                           {"strubell-2020-cloud", "0.477lb/kWh"}};
    const auto chosen = carbon.find(preset.text);
    if (chosen == carbon.end()) {
        preset.reject(
            fmt::format("cannot be {}; {}", in_quotes(preset.text),
                        suggest(preset.text, {carbon.begin()->first, carbon.rbegin()->first})));
    }
    const std::string origin = "the preset " + preset.text;
    values_.try_emplace("pue", Value{"1.58", preset.label, origin});
    values_.try_emplace("electricity_usd_per_kwh", Value{"0.12", preset.label, origin});
    values_.try_emplace("carbon", Value{chosen->second, preset.label, origin});
}

Site Site::under(const Site& overrides) const {
    Site site = *this;
    // What says how to read one file says nothing of another.
    if (overrides.find("carbon") != nullptr) {
        for (const char* key : {"carbon_column", "carbon_zone", "preset"}) site.values_.erase(key);
    }
    for (const auto& [key, value] : overrides.values_) site.values_[key] = value;
    for (auto& [key, value] : Site(site).values_) {
        if (!value.file_text && key != "preset") site.set(key, std::move(value));
    }
    return site;
}

std::vector<record::SiteRow> Site::rows() const {
    std::vector<record::SiteRow> rows{{std::string(reader_setting), "2"}};
    for (const auto& [key, value] : values_) {
        rows.push_back({key, valid_utf8(value.text)});
        if (value.file_text && value.file_text->size() <= largest_file_kept) {
            rows.push_back({key + std::string(record::file_text_suffix), *value.file_text});
        }
    }
    return rows;
}

const Site::Value* Site::find(std::string_view key) const {
    const auto value = values_.find(key);
    return value == values_.end() ? nullptr : &value->second;
}

std::optional<TimeZone> Site::time_zone() const {
    const Value* name = find("time_zone");
    if (name == nullptr) return std::nullopt;
    return name->blamed_for([&] { return TimeZone(name->text); });
}

}  // namespace berth::analysis
