#include "runtime/code/code_survey.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "record/folder/run_folder.hpp"
#include "runtime/code/file_kinds.hpp"

namespace berth::runtime {
namespace {

/// The path is relative, so that the same code in another place has the same hash. A sum of these
/// does not depend on the files' order.
std::uint64_t hash_of_file(const std::filesystem::path& path, const std::filesystem::path& root,
                           const SourceFile* file) {
    return record::stable_hash(fmt::format("{} {}",
                                           file != nullptr ? fmt::to_string(file->hash) : "gone",
                                           path.lexically_relative(root).native()));
}

/// Some projects commit their results.
bool is_tracked_code(const std::filesystem::path& path, const std::filesystem::path& top) {
    return is_source_file(path.native()) ||
           (is_settings_file(path.lexically_relative(top).native()) &&
            !speaks_of_output(path.filename().native()));
}

/// Job files say what runs, and are edited to add to a sweep.
bool is_a_job_file(const std::filesystem::path& path, const CodeQuery& query) {
    return path.filename() == query.job_file;
}

}  // namespace

std::uint64_t CodeSurveyor::content_of(const Repository& repository,
                                       const std::filesystem::path& top) {
    std::uint64_t content = 0;
    for (const std::filesystem::path& path : repository.tracked) {
        if (is_tracked_code(path, top)) content += hash_of_file(path, top, sources_.at(path));
    }
    return content;
}

const Repository& CodeSurveyor::repository_at(const std::filesystem::path& top) {
    KnownRepository& known = repositories_[top];
    // Both are taken before git is asked, so that a change meanwhile shows at the next look.
    std::string stamp = known.repository.stamp();
    const std::uint64_t content = content_of(known.repository, top);
    if (stamp != known.stamp || content != known.content) {
        known = {Repository::read(top), std::move(stamp), content};
    }
    return known.repository;
}

CodeSurvey CodeSurveyor::survey(const CodeQuery& query) {
    CodeSurvey survey{find_code(query, sources_)};
    const auto top = Repository::top_above(survey.found.home);
    static const Repository none;
    const Repository& repository = top ? repository_at(*top) : none;
    survey.root = repository.commit.empty() ? survey.found.home : top.value_or("");

    std::set<std::filesystem::path> files = std::exchange(survey.found.files, {});
    for (const auto* paths : {&repository.tracked, &repository.changed}) {
        for (const std::filesystem::path& path : *paths) {
            if (is_tracked_code(path, survey.root) && !is_a_job_file(path, query)) {
                files.insert(path);
            }
        }
    }
    std::optional<std::uint64_t> difference;
    for (const std::filesystem::path& path : files) {
        const SourceFile* file = sources_.at(path);
        const std::uint64_t hash = hash_of_file(path, survey.root, file);
        if (!repository.tracked.contains(path) || repository.changed.contains(path)) {
            difference = difference.value_or(0) + hash;
        }
        if (file == nullptr) continue;
        survey.found.files.insert(survey.found.files.end(), path);
        survey.version.content += hash;
        survey.bytes += file->bytes;
        survey.changed_at = std::max(survey.changed_at, file->changed_at);
    }
    survey.version.commit = repository.commit;
    // Twelve digits need no memory beside their string, in each of a run's attempts.
    if (difference) {
        survey.version.code =
            fmt::format("{:012x}", record::stable_hash(fmt::to_string(*difference)) >> 16U);
    }
    return survey;
}

}  // namespace berth::runtime
