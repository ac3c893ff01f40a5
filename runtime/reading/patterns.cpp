#include "runtime/reading/patterns.hpp"

#include <re2/re2.h>

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::runtime {

CompiledPattern::CompiledPattern(const MetricPattern& pattern)
    : name_(pattern.name), expression_(std::make_shared<const RE2>(pattern.pattern, RE2::Quiet)) {}

std::string CompiledPattern::fault() const {
    if (!expression_->ok()) {
        return fmt::format(
            "does not compile ({}); patterns have RE2's syntax, with no lookaround and no "
            "backreferences",
            on_one_line(expression_->error()));
    }
    const int groups = expression_->NumberOfCapturingGroups();
    if (groups == 1) return "";
    return fmt::format(
        "has {}; put one round the number, as in 'Accuracy: ([0-9.]+)%', and write others as "
        "(?:...)",
        counted(static_cast<std::size_t>(groups), "group"));
}

void CompiledPattern::read(std::string_view line, Values& reading) const {
    std::string group;
    if (!RE2::PartialMatch({line.data(), line.size()}, *expression_, &group)) return;
    // "[0-9.]+" takes a sentence's full stop too.
    if (group.ends_with('.')) group.pop_back();
    const std::optional<double> value = to_double(trim(group));
    if (!value) return;
    if (names_step(name_) || names_epoch(name_)) {
        reading.add(name_, *value);
    } else {
        reading.metrics.push_back({name_, *value});
    }
}

}  // namespace berth::runtime
