// Makes a run's folder ready for its next leg: it restores a damaged journal, brings an older
// format up to this build's, and refuses a record that may have lost the end of a job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/folder/run_folder.hpp"
#include "record/storage/publisher.hpp"

namespace berth::record {

struct Recovery {
    std::optional<JournalHeader> header;  ///< Nothing if the run has yet to write one.
    std::uint64_t end = 0;                ///< The position from which the journal goes on.
    std::vector<std::string> warnings;
};

/// Passes on the rows that the run's state is folded from. The journal's last outcome ended at the
/// position `outcomes_end`, if that is known. Throws InputError, which names `shown`, if an outcome
/// may be lost, as its job would then run again.
[[nodiscard]] Recovery recover(const RunFolder& folder, const RunFolder& shown,
                               std::optional<std::uint64_t> outcomes_end, Publisher& publisher,
                               const OnRow& on_row);

}  // namespace berth::record
