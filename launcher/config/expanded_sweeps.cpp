#include "launcher/config/expanded_sweeps.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace berth::launcher {

std::string text_of(const ExpandedSweeps& sweeps) {
    std::string text;
    // A line at a time, since a tree of a million points would outweigh the jobs.
    for (const auto& [name, sweep] : sweeps) {
        text += nlohmann::json{{"job", name}, {"parameters", sweep.parameters()}}.dump() + "\n";
        for (std::size_t i = 0; static_cast<double>(i) < sweep.size().points; ++i) {
            text += nlohmann::json(sweep.point(i)).dump() + "\n";
        }
    }
    return text;
}

ExpandedSweeps parse_expanded_sweeps(const std::string& text) try {
    struct Listed {
        std::string job;
        std::vector<std::string> parameters;
        std::vector<SweepPoint> points;
    };
    std::vector<Listed> listed;
    for (const std::string_view line : split(text, "\n")) {
        const nlohmann::json value = nlohmann::json::parse(line);
        if (value.is_object()) {
            listed.push_back({value.at("job"), value.at("parameters")});
        } else if (!listed.empty() && value.size() == listed.back().parameters.size()) {
            listed.back().points.push_back(value);
        } else {
            throw InputError("the copy of its sweeps has a point with too few or too many values");
        }
    }
    ExpandedSweeps sweeps;
    for (auto& [job, parameters, points] : listed) {
        sweeps.try_emplace(job, std::move(parameters), std::move(points));
    }
    return sweeps;
} catch (const nlohmann::json::exception& error) {
    throw InputError(std::string("the copy of its sweeps is damaged: ") + error.what());
}

}  // namespace berth::launcher
