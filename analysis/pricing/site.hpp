// What a site pays and emits. A run keeps these as they were given, and a report applies them.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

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

class Site {
public:
    struct Value {
        std::string text;
        std::string label;   ///< How a complaint names it, as in "jobs.toml:3: pue" or "--pue".
        std::string origin;  ///< As in "from [site]".
        std::shared_ptr<const std::string> file_text;  ///< If `text` names a file.
        Provenance provenance = Provenance::given;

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

    [[nodiscard]] static Site from_rows(const std::vector<record::SiteRow>& rows);

    enum class Pipes : std::uint8_t { refused, allowed };

    /// Reads the file that the value names, if it names one. A preset fills what is not yet set, so
    /// it comes last. Throws InputError.
    void set(const std::string& key, Value value, const std::filesystem::path& base = {},
             Pipes pipes = Pipes::refused);

    /// With the values of `overrides` in place of its own.
    [[nodiscard]] Site under(const Site& overrides) const;

    /// With the text of its files, so that the record stands alone.
    [[nodiscard]] std::vector<record::SiteRow> rows() const;

    [[nodiscard]] const Value* find(std::string_view key) const;

    /// Throws InputError.
    [[nodiscard]] std::optional<TimeZone> time_zone() const;

private:
    void apply_preset(const Value& preset);

    std::map<std::string, Value, std::less<>> values_;
};

}  // namespace berth::analysis
