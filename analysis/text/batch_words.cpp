#include "analysis/text/batch_words.hpp"

#include <cmath>

#include <fmt/format.h>

#include "analysis/text/words.hpp"

namespace berth::analysis {

std::string batch_progress(const record::ServiceRow& service, Time now) {
    const bool is_complete = service.batch_done == service.batch_requests;
    std::string text = fmt::format("{} of {} results", service.batch_done, service.batch_requests);
    if (!is_complete) {
        text += fmt::format(" ({})", percent(static_cast<double>(service.batch_done) /
                                             static_cast<double>(service.batch_requests)));
    }
    if (const std::int64_t errors = service.batch_errors; errors > 0) {
        text += fmt::format(", {} of them {}", errors, errors == 1 ? "an error" : "errors");
    }
    if (const Seconds left = service.batch_ends_at - now; !std::isnan(left) && !is_complete) {
        text += fmt::format("; about {} left (estimated)", duration(std::max(1.0, left)));
    }
    return text;
}

}  // namespace berth::analysis
