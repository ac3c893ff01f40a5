#pragma once

#include "launcher/serve/offers.hpp"

namespace berth {

/// What `berth size` and `berth simulate` read. A table that cannot be written gets a warning.
void write_measured_tables(const RunFolder& folder, const Offers& offers, const SizeMix& sizes);

}  // namespace berth
