// A job's own patterns for its metrics. RE2 matches in time linear in the text, whatever the
// pattern.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/jobs/reading_rules.hpp"
#include "runtime/reading/reading.hpp"

namespace re2 {
class RE2;
}

namespace berth::runtime {

class CompiledPattern {
public:
    explicit CompiledPattern(const MetricPattern& pattern);

    /// Why the pattern cannot be used, with the remedy; empty if it can.
    [[nodiscard]] std::string fault() const;

    /// Adds the number in the pattern's group, at its first match in the line.
    void read(std::string_view line, Values& reading) const;

private:
    std::string name_;
    std::shared_ptr<const re2::RE2> expression_;
};

}  // namespace berth::runtime
