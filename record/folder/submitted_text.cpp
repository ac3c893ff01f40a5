#include "record/folder/submitted_text.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/token.hpp"
#include "record/folder/folder_access.hpp"

namespace berth::record {
namespace {

/// No job file is one line of comment.
constexpr std::string_view pointer_start = "# kept in ";

std::filesystem::path sweeps_beside(std::filesystem::path text) {
    return text.replace_extension(".sweeps.jsonl");
}

std::optional<std::string> read_kept(const std::filesystem::path& run,
                                     const std::filesystem::path& place) {
    const Descriptor file = HeldFolder(run).open(place);
    if (!file && errno == ENOENT) return std::nullopt;
    if (!is_own_file(file.number(), writing_by_others)) {
        throw InputError(fmt::format(
            "{}: holds jobs that were submitted to the run, and must be a file that only you can "
            "write; check what it says, and make it yours, with mode 600",
            (run / place).string()));
    }
    return file.read(file.size());
}

}  // namespace

SubmissionRow keep_text_apart(const HeldFolder& run, const SubmissionRow& source,
                              std::string_view expanded_sweeps) {
    const std::filesystem::path place = RunFolder{}.submitted() / (new_token() + ".toml");
    mkdirat(run.number(), place.parent_path().c_str(), S_IRWXU);
    const HeldFolder kept = run.inner(place.parent_path());
    const auto put = [&](const std::filesystem::path& path, std::string_view bytes) {
        return kept.put(path.filename(), bytes, private_file_mode);
    };
    if (!kept || !put(place, source.text) ||
        (!expanded_sweeps.empty() && !put(sweeps_beside(place), expanded_sweeps))) {
        throw InputError(fmt::format(
            "the run cannot keep a copy of the file in its folder: {}; nothing was queued",
            errno_text()));
    }
    return {source.file, source.folder, std::string(pointer_start) + place.string()};
}

std::optional<std::filesystem::path> place_of_text(const SubmissionRow& recorded) {
    const std::string& text = recorded.text;
    if (!text.starts_with(pointer_start) || text.find('\n') != std::string::npos) {
        return std::nullopt;
    }
    return RunFolder{}.submitted() / std::filesystem::path(text).filename();
}

std::optional<SubmissionRow> with_text(const std::filesystem::path& run, SubmissionRow recorded) {
    const auto place = place_of_text(recorded);
    if (!place) return recorded;
    std::optional<std::string> text = read_kept(run, *place);
    if (!text) return std::nullopt;
    recorded.text = std::move(*text);
    return recorded;
}

std::string sweeps_kept_for(const std::filesystem::path& run, const SubmissionRow& recorded) {
    const auto place = place_of_text(recorded);
    return place ? read_kept(run, sweeps_beside(*place)).value_or("") : "";
}

}  // namespace berth::record
