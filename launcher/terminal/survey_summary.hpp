// What berth profile shows.
#pragma once

#include <string>
#include <vector>

#include "policies/cluster/survey.hpp"

namespace berth::launcher {

struct Survey {
    const Cluster& cluster;
    std::size_t rounds = 0;
    SlotRates rates;
    std::vector<LinkSample> links;
    Profile profile;
};

[[nodiscard]] std::string survey_as_text(const Survey& survey);
[[nodiscard]] std::string survey_as_json(const Survey& survey);

}  // namespace berth::launcher
