// The [site] of each leg of a run: what a new leg inherits, how a leg's settings are stored, and
// which settings price each stored leg.
#pragma once

#include <string>
#include <vector>

#include "analysis/pricing/site.hpp"
#include "record/folder/run_folder.hpp"
#include "record/state/run_state.hpp"
#include "record/storage/record_reader.hpp"

namespace berth::analysis {

/// The settings of the leg that follows `past`, which may be empty. From the strongest, they are
/// the options, what is new in the job file, earlier legs' options, the rest of the file, and what
/// earlier legs had from their job files. An inherited file is read again if it is still there, and
/// else comes from the record in `folder`. Throws InputError.
[[nodiscard]] Site site_for_leg(const Site& from_file, const Site& from_options,
                                const record::RunState& past, const record::RunFolder& folder);

/// A sentence for each setting that the last leg of `past` had with another value.
[[nodiscard]] std::vector<std::string> changed_settings(const Site& site,
                                                        const record::RunState& past);

/// The rows that store a leg's settings, to follow the leg's own row in this order. They leave out
/// the files and series that the `earlier` rows have. Throws InputError for a malformed series.
[[nodiscard]] std::vector<record::Row> site_rows(const Site& site, const record::RunRow& leg,
                                                 const std::vector<record::SiteRow>& earlier);

struct SiteOfLegs {
    IdRange<LegId> legs;
    Site site;
};

/// The settings that price each leg; consecutive legs with the same ones share an entry. Legs that
/// were stored in formats 1 and 2 all have those of the last such leg, as they had then.
[[nodiscard]] std::vector<SiteOfLegs> recorded_sites(const record::RecordReader& record,
                                                     const IdVector<LegId, record::RunRow>& legs,
                                                     const std::vector<record::SiteRow>& settings);

}  // namespace berth::analysis
