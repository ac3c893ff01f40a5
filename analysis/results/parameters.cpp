#include "analysis/results/parameters.hpp"

#include <absl/strings/ascii.h>

#include <cmath>

#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// A longer text is no number, and as a list it could be nested too deep to be written.
constexpr std::size_t longest_typed_value = 1000;

/// Null if it is none. Besides JSON's spellings it takes "+1", ".5" and "1.".
Json number_in(std::string_view text) {
    if (text.starts_with('+')) text.remove_prefix(1);
    const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
    if (digits.size() > 1 && digits[0] == '0' &&
        absl::ascii_isdigit(static_cast<unsigned char>(digits[1]))) {
        return nullptr;
    }
    if (digits.find_first_not_of("0123456789") == std::string_view::npos) {
        if (const std::optional<long long> whole = to_integer(text)) return *whole;
        const Json large = Json::parse(text, nullptr, false);  // such as a seed of 64 bits
        return large.is_number_integer() ? large : Json();
    }
    const std::optional<double> real = to_double(text);
    return real && std::isfinite(*real) ? Json(*real) : Json();
}

}  // namespace

Parameters parameters_of(const RunSummary& run, JobId job) {
    Parameters parameters = run.jobs[job].values_by_name();
    if (const record::TrialRow* trial = run.trial_of(job)) {
        for (const std::string_view name : split(trial->inactive)) {
            parameters.erase(std::string(name));
        }
    }
    return parameters;
}

Json typed_value(std::string_view text) {
    if (text.size() > longest_typed_value) return text;
    if (text == "true" || text == "false") return text == "true";
    const Json value = text.starts_with('[') ? Json::parse(text, nullptr, false) : number_in(text);
    return value.is_number() || value.is_array() ? value : Json(text);
}

}  // namespace berth::analysis
