#include "launcher/input/sweep.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "runtime/jobs/job_list.hpp"

namespace berth {

Sweep::Sweep(const JobTable& job) {
    const auto table = job.find("sweep");
    if (!table) return;
    for (const Setting& axis : table->entries()) {
        if (!is_identifier(axis.key())) {
            axis.reject(
                "cannot name a sweep's values; use letters, digits and _, and start with a letter");
        }
        if (std::ranges::count(standard_placeholders, axis.key()) > 0) {
            axis.reject("is a placeholder that berth fills in; give the sweep another name");
        }

        parameters_.push_back(axis.key());
        std::vector<std::string>& values = values_.emplace_back();
        std::set<std::string> seen;
        for (const Setting& item : axis.items()) {
            if (!seen.insert(values.emplace_back(item.word())).second) {
                item.reject(
                    fmt::format("lists {} twice; remove one, or sweep a seed to repeat a job",
                                in_quotes(values.back())));
            }
        }
        if (values.empty()) {
            axis.reject("has no values, so the sweep would have no jobs; list some");
        }
    }
}

double Sweep::size() const {
    double product = 1;
    for (const auto& values : values_) product *= static_cast<double>(values.size());
    return product;
}

std::vector<std::string> Sweep::point(std::size_t index) const {
    std::vector<std::string> point(values_.size());
    for (std::size_t axis = values_.size(); axis-- > 0;) {
        point[axis] = values_[axis][index % values_[axis].size()];
        index /= values_[axis].size();
    }
    return point;
}

}  // namespace berth
