// What a site pays and emits. A run keeps these as they were given, and a report applies them.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "analysis/pricing/series.hpp"
#include "base/errors.hpp"
#include "base/input/text_file.hpp"
#include "base/input/timestamps.hpp"
#include "record/rows/rows.hpp"

namespace berth::analysis {

/// A key of [site]. With hyphens for its underscores, it is also an option.
struct SiteKey {
    const char* name;
    const char* value;
    const char* help;
};

inline constexpr std::array site_keys{
    SiteKey{"pue", "X", "the facility's energy over its computers' (default 1.58)"},
    SiteKey{"carbon", "C",
            "the grid's grams of CO2e per kWh, a number with a unit (0.954lb/kWh), a country's "
            "code, or a file of intensities over time (default: the world's average)"},
    SiteKey{"carbon_column", "WORD", "a part of the heading to read in that file, such as direct"},
    SiteKey{"carbon_zone", "ID", "the zone to read, in a file that has several"},
    SiteKey{"carbon_fallback", "C",
            "a number or a country, for times that the file does not cover"},
    SiteKey{"electricity_usd_per_kwh", "X",
            "a price (default 0.12), one with a unit (120usd/MWh), prices by time of day "
            "(07:00=0.20,22:00=0.08), or a file"},
    SiteKey{"time_zone", "ZONE", "of times that give no offset, as Europe/Berlin or UTC"},
    SiteKey{"cloud_prices", "FILE",
            "a table of prices per device-hour, instead of the built-in one"},
    SiteKey{"embodied_kg_per_slot", "KG",
            "the CO2e of making one device and its share of a server"},
    SiteKey{"lifetime_years", "Y", "over which that is spread (default 4)"},
    SiteKey{"use_factor", "X", "the share of its life for which a device is in use (default 1)"},
    SiteKey{"per", "UNIT",
            "what carbon is scored by: run (the default), step, or a metric such as samples"},
    SiteKey{"preset", "NAME", "strubell-2019, or strubell-2020-cloud with its halved carbon"},
};

/// The keys that say how to read one source of carbon, and so say nothing of another.
inline constexpr std::array keys_that_go_with_carbon{"carbon_column", "carbon_zone", "preset"};

class Site {
public:
    struct Value {
        std::string text;
        std::string label;   ///< How a complaint names it, as in "jobs.toml:3: pue" or "--pue".
        std::string origin;  ///< As in "from [site]".
        std::shared_ptr<const std::string> file_text;  ///< If `text` names a file.
        Provenance provenance = Provenance::given;
        record::Origin given_by{};
        std::string path;        ///< The file's absolute path, if it can be read a second time.
        std::string overridden;  ///< The job file's value, if this is an option that won over it.

        /// The series in the file, by the settings that it was read with. Copies share them.
        std::shared_ptr<std::map<std::string, Series>> parsed =
            std::make_shared<std::map<std::string, Series>>();

        /// Whether the value names a file whose text a record keeps.
        [[nodiscard]] bool has_small_file() const;

        /// Throws InputError with the label before the problem.
        [[noreturn]] void reject(std::string_view problem) const;

        /// What `read` returns; the label goes before whatever it finds wrong.
        [[nodiscard]] auto blamed_for(const auto& read) const {
            try {
                return read();
            } catch (const InputError& error) {
                reject(std::string("is wrong: ") + error.what());
            }
        }
    };

    using Values = std::map<std::string, Value, std::less<>>;

    Site() = default;
    explicit Site(Values values) : values_(std::move(values)) {}

    enum class Pipes : std::uint8_t { refused, allowed };

    /// Reads the file that the value names, if it names one. A preset fills what is not yet set, so
    /// it comes last. Throws InputError.
    void set(const std::string& key, Value value, const std::filesystem::path& base = {},
             Pipes pipes = Pipes::refused);

    /// The site with the values of `overrides` in place of its own. Reads the files that it then
    /// needs and lacks, and so throws InputError.
    [[nodiscard]] Site under(const Site& overrides) const;

    [[nodiscard]] const Values& values() const { return values_; }
    [[nodiscard]] const Value* find(std::string_view key) const;
    [[nodiscard]] std::optional<std::string> text_of(std::string_view key) const;

    /// Null unless the key names a file of rates over time. Throws InputError.
    [[nodiscard]] const Series* series(std::string_view key) const;

    /// Takes a recorded series for the key's file, which is then parsed only to read it otherwise.
    void adopt_series(const std::string& key, Series series);

    /// Throws InputError.
    [[nodiscard]] std::optional<TimeZone> time_zone() const;

private:
    void apply_preset(const Value& preset);
    [[nodiscard]] std::string how_to_read(std::string_view key) const;

    Values values_;
};

/// The values of `below`, but for those that `above` replaces or makes meaningless.
[[nodiscard]] Site::Values overlay(Site::Values below, const Site::Values& above);

}  // namespace berth::analysis
