#pragma once

#include <string>
#include <vector>

#include "launcher/input/job_table.hpp"

namespace berth {

/// A table of lists, crossed. A job without one has a single point with no values.
class Sweep {
public:
    explicit Sweep(const JobTable& job);

    [[nodiscard]] const std::vector<std::string>& parameters() const { return parameters_; }

    /// As a double, since lists of modest length cross to more than an integer holds.
    [[nodiscard]] double size() const;

    /// The last parameter changes fastest.
    [[nodiscard]] std::vector<std::string> point(std::size_t index) const;

private:
    std::vector<std::string> parameters_;
    std::vector<std::vector<std::string>> values_;
};

}  // namespace berth
