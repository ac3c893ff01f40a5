// When a saving is worth a reader's time, and how it is put.
#pragma once

#include <string>

#include "analysis/advice/advice.hpp"

namespace berth::analysis {

/// The run's own amounts.
[[nodiscard]] Saving whole_of(const RunCosts& costs);

/// The share of the whole that is saved: of its energy, or of its slots' time where that is
/// unknown.
[[nodiscard]] double share_saved(const Saving& saving, const Saving& whole);

[[nodiscard]] bool is_much_longer(const Saving& saving, const Saving& whole);

/// Whether it saves a tenth of the energy, the carbon or the time, and adds little to any of them.
[[nodiscard]] bool is_worthwhile(const Saving& saving, const Saving& whole);

/// As in "As simulated, that saves 1.20 kWh (40%), 576 g CO2e (40%) and 2h05m (45%)."
[[nodiscard]] std::string describe(const Saving& saving, const Saving& whole);

/// As in "45%".
[[nodiscard]] std::string whole_percent(double share);

}  // namespace berth::analysis
