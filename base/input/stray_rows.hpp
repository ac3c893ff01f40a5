// A spreadsheet's rows of units and of totals, which a sweep would run as jobs.
#pragma once

#include <vector>

#include "base/input/table.hpp"

namespace berth::inline base {

/// `used` are the columns that jobs are given. Throws InputError.
void reject_stray_rows(const Table& table, const std::vector<std::size_t>& used);

}  // namespace berth::inline base
