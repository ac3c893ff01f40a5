// Who may read and write a run's folder. Whoever could write there could have the owner run their
// commands, so only the owner may; and its files are no more readable than those they came from.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>

#include "record/folder/run_folder.hpp"

namespace berth::record {

/// Permissions to be withheld are bits, as of a umask.
inline constexpr mode_t writing_by_others = S_IWGRP | S_IWOTH;
inline constexpr mode_t access_by_others = S_IRWXG | S_IRWXO;

inline constexpr mode_t private_file_mode = S_IRUSR | S_IWUSR;

/// What files in `folder`, which need not exist yet, must withhold to be no more readable than
/// `source`. That is everything if `source` cannot be looked at.
[[nodiscard]] mode_t withheld_by(const std::filesystem::path& source,
                                 const std::filesystem::path& folder);

/// What the run in that folder withholds already, for the sake of the files of its earlier legs.
[[nodiscard]] mode_t withheld_so_far(const RunFolder& folder);

/// Withholds the permissions from whatever this process makes from now on.
void withhold_from_new_files(mode_t permissions);

/// Withholds them from new files, and from what berth has written in the folder. Throws InputError.
void withhold(const RunFolder& folder, mode_t permissions);

/// Makes the folders of the logs and of the jobs, or changes them, to withhold those permissions.
/// Jobs keep the user's umask, so it is these two that hide what they write.
void withhold_jobs_output(const RunFolder& folder, mode_t permissions);

/// Throws InputError, with the remedy, if someone else owns the folder or anything directly in it.
void require_own(const RunFolder& folder);

/// Throws as `require_own` does, and also if someone else could have written the record.
void require_trusted(const RunFolder& folder);

/// Throws InputError if someone else owns any of the logs or the jobs' folders, except those whose
/// job `is_over`. Others lose any leave to write to the logs.
void secure_job_folders(const RunFolder& folder,
                        const std::function<bool(const std::string& job_folder)>& is_over);

/// Whether the descriptor is of a plain file of this user's that withholds those permissions.
[[nodiscard]] bool is_own_file(int descriptor, mode_t withheld);

}  // namespace berth::record
