// What berth would have to guess about a rate: its unit, or the zone of its times.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/input/text_file.hpp"

namespace berth::analysis {

enum class Quantity : std::uint8_t { intensity, price };

class Doubts {
public:
    Doubts(Provenance provenance, std::vector<std::string>& warnings)
        : provenance_(provenance), warnings_(&warnings) {}

    /// Throws InputError, unless the rate is a record's: that is priced as it always was, with a
    /// warning.
    void raise(const std::string& problem) const;

    [[nodiscard]] Provenance provenance() const { return provenance_; }
    [[nodiscard]] bool is_legacy() const { return provenance_ == Provenance::legacy; }

private:
    Provenance provenance_;
    std::vector<std::string>* warnings_;
};

/// Takes values that came with no unit and were taken for grams or dollars a kWh. Gives the reason
/// to think that they are not, as in "0.41 is too low for g/kWh".
[[nodiscard]] std::optional<std::string> why_implausible(Quantity quantity,
                                                         std::span<const double> values);

/// More than any grid emits, or any market charges.
[[nodiscard]] double highest_plausible(Quantity quantity);

}  // namespace berth::analysis
