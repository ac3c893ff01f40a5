// A submitted file may hold secrets, and a resumed run needs it. So its text is kept in a file that
// only the run's owner can read, and its row in the record names that file.
#pragma once

#include <optional>

#include "record/folder/held_folder.hpp"
#include "record/rows/rows.hpp"

namespace berth::record {

/// Returns the row for the record. Throws InputError.
[[nodiscard]] SubmissionRow keep_text_apart(const HeldFolder& run, const SubmissionRow& source,
                                            std::string_view expanded_sweeps);

/// What was kept beside a recorded row's text; empty if nothing was. Throws InputError if it cannot
/// be trusted.
[[nodiscard]] std::string sweeps_kept_for(const std::filesystem::path& run,
                                          const SubmissionRow& recorded);

/// Where a recorded row's text is, from the run's folder; nothing if the row holds it itself, as
/// those of earlier releases do.
[[nodiscard]] std::optional<std::filesystem::path> place_of_text(const SubmissionRow& recorded);

/// The row with its text; nothing if that has gone. Throws InputError if it cannot be trusted.
[[nodiscard]] std::optional<SubmissionRow> with_text(const std::filesystem::path& run,
                                                     SubmissionRow recorded);

}  // namespace berth::record
