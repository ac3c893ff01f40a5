#include "analysis/pricing/site.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/pricing/countries.hpp"
#include "analysis/pricing/daily_prices.hpp"
#include "base/errors.hpp"
#include "base/input/quantities.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// NESO's whole history is about 65 MB.
constexpr std::size_t largest_series_file = std::size_t{128} << 20U;
constexpr std::size_t largest_recorded_series_file = std::size_t{256} << 20U;

/// A record keeps the text of a file up to this size, so that it can be read in another way later.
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

/// Empty for a pipe, and for a name such as /dev/stdin that means another file to the next process.
std::string lasting_path(const std::filesystem::path& path) {
    const std::string whole = absolute(path).string();
    const bool is_descriptor =
        whole.starts_with("/dev/fd/") || whole == "/dev/stdin" || whole.starts_with("/proc/");
    std::error_code absent;
    return is_regular_file(path, absent) && !is_descriptor ? whole : "";
}

}  // namespace

void Site::Value::reject(std::string_view problem) const {
    throw InputError(abridged(fmt::format("{} {}", label, problem)));
}

bool Site::Value::has_small_file() const {
    return file_text && file_text->size() <= largest_file_kept;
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
        value.text = value.has_small_file() ? path : absolute(path);
        value.path = lasting_path(path);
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

Site::Values overlay(Site::Values below, const Site::Values& above) {
    if (above.contains("carbon")) {
        for (const char* key : keys_that_go_with_carbon) below.erase(key);
    }
    for (const auto& [key, value] : above) below[key] = value;
    return below;
}

Site Site::under(const Site& overrides) const {
    Site site(overlay(values_, overrides.values_));
    for (auto& [key, value] : Values(site.values_)) {
        const bool is_whole = value.file_text || value.parsed->contains(site.how_to_read(key));
        if (!is_whole && key != "preset") site.set(key, std::move(value));
    }
    return site;
}

std::string Site::how_to_read(std::string_view key) const {
    std::string zone = text_of("time_zone").value_or("");
    if (key != "carbon") return zone;
    return fmt::format("{}\n{}\n{}", zone, text_of("carbon_column").value_or(""),
                       text_of("carbon_zone").value_or(""));
}

const Series* Site::series(std::string_view key) const {
    const Value* file = find(key);
    if (file == nullptr || !from_name<record::RateKind>(key)) return nullptr;
    const std::string how = how_to_read(key);
    if (const auto known = file->parsed->find(how); known != file->parsed->end()) {
        return &known->second;
    }
    if (!file->file_text) return nullptr;

    const bool is_carbon = key == "carbon";
    std::vector<std::string> doubted;
    const Doubts doubts(file->provenance, doubted);
    if (!is_carbon && daily_prices_in_table(file->text, *file->file_text, doubts)) return nullptr;
    Series series = read_series({file->text, *file->file_text,
                                 is_carbon ? Quantity::intensity : Quantity::price, doubts,
                                 time_zone(), is_carbon ? text_of("carbon_column") : std::nullopt,
                                 is_carbon ? text_of("carbon_zone") : std::nullopt});
    series.warnings.insert(series.warnings.begin(), doubted.begin(), doubted.end());
    return &file->parsed->emplace(how, std::move(series)).first->second;
}

void Site::adopt_series(const std::string& key, Series series) {
    values_.at(key).parsed->insert_or_assign(how_to_read(key), std::move(series));
}

std::optional<std::string> Site::text_of(std::string_view key) const {
    const Value* value = find(key);
    return value != nullptr ? std::optional(value->text) : std::nullopt;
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
