#pragma once

#include <string>

#include "record/rows/study_rows.hpp"

namespace berth::analysis {

/// What a study's trials gave in place of its metric, and what to do about it.
[[nodiscard]] std::string found_instead(const record::StudyRow& study);

}  // namespace berth::analysis
