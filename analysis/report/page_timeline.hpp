// Who held which slot, and when, as the page's timeline draws it.
#pragma once

#include "analysis/report/page_jobs.hpp"
#include "analysis/text/json.hpp"

namespace berth::analysis {

/// A list of the page's Holdings. Jobs that it does not list are joined where they follow one
/// another on a slot.
[[nodiscard]] Json holdings_chart(const RunCosts& costs, const PageJobs& listed);

}  // namespace berth::analysis
