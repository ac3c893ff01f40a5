// What a record holds of a study: to go on with it, or to start another from it.
#pragma once

#include "launcher/config/study_file.hpp"

namespace berth::launcher {

struct PastTrial {
    record::JobRow job;
    record::TrialRow row;
    std::map<std::string, std::string> values;
    std::vector<record::CurveRow> curve;

    /// None if it lies outside. A secret choice is known by its alias.
    [[nodiscard]] std::optional<Point> point_in(const Space& space) const;
};

struct PastStudy {
    std::string folder;
    record::StudyRow row;
    std::vector<PastTrial> trials;

    /// Throws InputError unless it is a study with the same goal as `study`. One that was killed
    /// before it said anything counts as an empty one.
    PastStudy(const std::filesystem::path& path, const record::StudyRow& study);

    /// Of its trials that finished or failed inside that study's space.
    [[nodiscard]] std::vector<Evidence> evidence_for(const StudyFile& study) const;
};

}  // namespace berth::launcher
