#include "runtime/code/snapshot.hpp"

#include <sys/stat.h>

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/codec.hpp"
#include "base/errors.hpp"
#include "runtime/jobs/shell_command.hpp"

namespace berth::runtime {
namespace {

namespace fs = std::filesystem;

/// Written last, so a folder without it is from a leg that was killed while it copied.
constexpr const char* descriptions_name = "jobs";

/// A folder above the code gets a link to each of its entries, unless it is as large as /home may
/// be.
constexpr std::ptrdiff_t most_links_above_code = 1000;

constexpr int most_tries_to_copy = 3;

fs::path snapshots_of(const record::RunFolder& run) {
    return run.root / "snapshots";
}

/// The whole snapshots, from the oldest.
std::vector<fs::path> snapshots_in(const record::RunFolder& run) {
    std::map<long long, fs::path> numbered;
    std::error_code none;
    for (fs::directory_iterator entry(snapshots_of(run), none), end; entry != end;
         entry.increment(none)) {
        const auto number = to_integer(entry->path().filename().native());
        if (std::error_code gone; number && exists(entry->path() / descriptions_name, gone)) {
            numbered[*number] = entry->path();
        }
    }
    std::vector<fs::path> folders;
    folders.reserve(numbered.size());
    for (const auto& [number, folder] : numbered) folders.push_back(folder);
    return folders;
}

/// Only its owner may enter it, as the originals may be hidden by any folder above them.
fs::path new_snapshot_folder(const record::RunFolder& run) {
    create_directory(snapshots_of(run));
    for (int number = 0;; ++number) {
        fs::path folder = snapshots_of(run) / std::to_string(number);
        if (mkdir(folder.c_str(), S_IRWXU) == 0) return folder;
        if (errno != EEXIST) throw_errno("cannot make " + folder.string());
    }
}

std::vector<CodeSurvey> survey_to_copy(CodeSurveyor& surveyor,
                                       std::span<const SharedTemplate> jobs) {
    std::vector<CodeSurvey> surveys;
    for (const SharedTemplate& job : jobs) {
        const CodeSurvey& survey = surveys.emplace_back(surveyor.survey(CodeQuery::of(*job)));
        if (survey.bytes <= most_code_bytes && survey.found.files.size() <= most_snapshot_files) {
            continue;
        }
        const auto size_of = [](const fs::path& path) {
            std::error_code gone;
            return file_size(path, gone);
        };
        job->reject(fmt::format(
            "has snapshot, but its code in {} is {} of {} MB, and a snapshot may hold {} of {} MB; "
            "the "
            "largest is {}. Move what is not code out of its folders, or remove snapshot",
            on_one_line(survey.root.native()), counted(survey.found.files.size(), "file"),
            survey.bytes / 1'000'000, most_snapshot_files, most_code_bytes / 1'000'000,
            on_one_line(std::ranges::max(survey.found.files, {}, size_of).native())));
    }
    return surveys;
}

bool is_small_enough_to_link(const fs::path& folder) {
    std::error_code unreadable;
    fs::directory_iterator entry(folder, unreadable);
    for (std::ptrdiff_t count = 0;
         count < most_links_above_code && entry != fs::directory_iterator(); ++count) {
        entry.increment(unreadable);
    }
    return entry == fs::directory_iterator();
}

SnapshotTree::Contents contents_for(const std::vector<CodeSurvey>& surveys) {
    std::set<std::string> files;
    std::set<std::string> folders;
    for (const CodeSurvey& survey : surveys) {
        folders.insert(survey.found.start_folders.begin(), survey.found.start_folders.end());
        for (const auto& [name, path] : survey.found.absolute_names) {
            if (!survey.found.files.contains(path)) folders.insert(path);
        }
        for (const fs::path& file : survey.found.files) {
            files.insert(file);
            folders.insert(file.parent_path());
        }
    }
    std::set<std::string> seen = folders;
    for (fs::path folder : std::set(folders)) {
        while (folder.has_relative_path() && seen.insert(folder = folder.parent_path()).second) {
            if (is_small_enough_to_link(folder)) folders.insert(folder);
        }
    }
    return {{folders.begin(), folders.end()}, {files.begin(), files.end()}};
}

FrozenCode::Description describe(const JobTemplate& job, const CodeSurvey& survey,
                                 const fs::path& folder) {
    FrozenCode::Description description{snapshot_key(job), survey.version};
    for (const auto& [name, path] : survey.found.absolute_names) {
        description.absolute_names.push_back(name);
        description.absolute_paths.push_back(path);
    }
    const auto* script =
        std::get_if<Template>(job.placed_command ? &*job.placed_command : &job.command);
    const bool goes_into_a_script =
        !job.setup.text.empty() || (script != nullptr && !plain_words(*script));
    if (goes_into_a_script && !description.absolute_names.empty() &&
        shell_quote(folder.native()) != folder) {
        job.reject(fmt::format(
            "has snapshot, but a shell would misread the path of the copy of {}; name that by a "
            "relative path, or give --out a plainer one",
            on_one_line(description.absolute_names.front())));
    }
    std::error_code gone;
    if (exists(survey.root / "pyproject.toml", gone) || exists(survey.root / "setup.py", gone)) {
        description.package_folder =
            is_directory(survey.root / "src", gone) ? survey.root / "src" : survey.root;
    }
    return description;
}

void add_snapshot(Snapshots& snapshots, const fs::path& folder) {
    const auto tree = std::make_shared<const SnapshotTree>(folder);
    for (const auto& description : Decoder::decode<std::vector<FrozenCode::Description>>(
             read_snapshot_file(folder / descriptions_name))) {
        snapshots[description.key] = {folder, tree, description};
    }
}

/// Replaces `name` where it is a whole word, or an option's value.
void replace_word(std::string& text, const std::string& name, const std::string& copy) {
    constexpr std::string_view around = " \t\r\n;|&()<=:\"'`";
    for (std::size_t at = text.find(name); at != std::string::npos; at = text.find(name, at + 1)) {
        const std::size_t end = at + name.size();
        if ((at == 0 || is_among(text[at - 1], around)) &&
            (end == text.size() || is_among(text[end], around))) {
            text.replace(at, name.size(), copy);
            at += copy.size() - 1;
        }
    }
}

}  // namespace

void FrozenCode::redirect(RankPlan& plan) const {
    const auto frozen = [this](const fs::path& original) {
        const fs::path path = normal_path(original);
        return (tree->has_folder(path) ? tree->copy_of(path) : original).native();
    };
    plan.snapshot = folder;
    plan.cwd = frozen(plan.cwd);
    for (std::size_t i = 0; i < description.absolute_names.size(); ++i) {
        const std::string copy = tree->copy_of(description.absolute_paths.at(i));
        for (std::string& word : plan.argv) replace_word(word, description.absolute_names[i], copy);
    }

    static const std::string inherited = lookup(current_environment(), "PYTHONPATH").value_or("");
    std::string python_path = inherited;
    for (const Variable& variable : plan.variables) {
        if (variable.name == "PYTHONPATH") python_path = variable.value.value_or("");
    }
    std::vector<std::string> folders;
    std::ranges::transform(split(python_path, ":"), std::back_inserter(folders), frozen);
    if (tree->has_folder(description.package_folder)) {
        folders.push_back(frozen(description.package_folder));
    }
    // An empty entry stands for the folder where the job starts.
    if (!python_path.empty() && (":" + python_path + ":").find("::") != std::string::npos) {
        folders.emplace_back();
    }
    if (!folders.empty()) {
        plan.variables.push_back({"PYTHONPATH", fmt::to_string(fmt::join(folders, ":"))});
    }
}

std::string snapshot_key(const JobTemplate& job) {
    const CodeQuery query = CodeQuery::of(job);
    return fmt::format("{} {:x}", job.name,
                       record::stable_hash(fmt::format(
                           "{}\n{}\n{}\n{}\n{}", query.folder, fmt::join(query.entered, " "),
                           fmt::join(query.files, " "), fmt::join(query.modules, " "),
                           fmt::join(query.python_path, " "))));
}

void check_snapshots(std::span<const SharedTemplate> jobs) {
    CodeSurveyor surveyor;
    std::ignore = survey_to_copy(surveyor, jobs);
}

Snapshots take_snapshot(const record::RunFolder& run, std::span<const SharedTemplate> jobs) {
    CodeSurveyor surveyor;
    std::vector<CodeSurvey> surveys = survey_to_copy(surveyor, jobs);
    std::string fault = "its files kept changing";
    for (int tries = 0; tries < most_tries_to_copy; ++tries) {
        fs::path folder;
        try {
            folder = new_snapshot_folder(run);
            std::vector<FrozenCode::Description> descriptions;
            descriptions.reserve(surveys.size());
            for (const CodeSurvey& survey : surveys) {
                descriptions.push_back(describe(*jobs[descriptions.size()], survey, folder));
            }
            SnapshotTree::make(folder, contents_for(surveys));
            // The versions are those of the copy only if nothing was edited meanwhile.
            const std::vector<CodeSurvey> before =
                std::exchange(surveys, survey_to_copy(surveyor, jobs));
            if (std::ranges::equal(before, surveys, {}, &CodeSurvey::version,
                                   &CodeSurvey::version)) {
                write_snapshot_file(folder / descriptions_name, Encoder::encode(descriptions));
                Snapshots taken;
                add_snapshot(taken, folder);
                return taken;
            }
        } catch (const std::system_error& error) {
            fault = error.what();
        }
        std::error_code left;
        remove_all(folder, left);
    }
    jobs.front()->reject(
        fmt::format("has snapshot, but its code could not be copied: {}", on_one_line(fault)));
}

Snapshots read_snapshots(const record::RunFolder& run) {
    Snapshots snapshots;
    for (const fs::path& folder : snapshots_in(run)) {
        try {
            add_snapshot(snapshots, folder);
        } catch (const std::runtime_error&) {
            throw InputError(
                fmt::format("{}: is damaged, or not yours alone; move it away to run from the code "
                            "as it is now",
                            folder.string()));
        }
    }
    for (auto& [key, frozen] : snapshots) frozen.is_from_earlier_leg = true;
    return snapshots;
}

std::vector<fs::path> unlink_snapshots(const record::RunFolder& run, bool may_copy) {
    std::vector<fs::path> left;
    for (const fs::path& folder : snapshots_in(run)) {
        std::ranges::move(SnapshotTree(folder).unlink(may_copy), std::back_inserter(left));
    }
    return left;
}

}  // namespace berth::runtime
