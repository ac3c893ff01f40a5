#include "runtime/jobs/folder_placeholders.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "record/folder/folder_access.hpp"
#include "runtime/process/task_files.hpp"

namespace berth::runtime {
namespace {

/// These two are hidden and lie outside jobs/, so that no search of the jobs' folders finds a job
/// twice.
constexpr std::string_view links_folder = ".links";
constexpr std::string_view hydra_configs_folder = ".hydra-configs";

/// An app's config and its command line both win over a choice in this group. Hydra's own
/// defaults hold in a container that is not given the job's variables.
constexpr std::string_view hydra_output_config = R"(# @package hydra
run:
  dir: ${oc.env:BERTH_JOB_DIR,outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}}
sweep:
  dir: ${oc.env:BERTH_JOB_DIR,multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}}
  subdir: ${hydra.job.num}
)";

bool hydra_can_parse(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || is_among(letter, "/-_.+%");
}

}  // namespace

void write_hydra_configs(const record::RunFolder& run) {
    const std::filesystem::path path = run.root / hydra_configs_folder / "hydra/output/berth.yaml";
    make_folder(path.parent_path());
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                               DEFFILEMODE & ~record::writing_by_others));
    if (!file || !file.write(hydra_output_config)) throw_errno("cannot write " + path.string());
}

std::optional<std::string> FolderPlaceholders::value_of(std::string_view name) {
    if (name == base_placeholder) return job_->job_template->base;
    if (name == hydra_configs_placeholder) return run_->root / hydra_configs_folder;
    const bool is_linked = name.starts_with(link_prefix);
    if (is_linked) name.remove_prefix(link_prefix.size());
    const bool is_others = name.starts_with(dir_prefix);
    if (!is_others && name != "job_dir") return std::nullopt;

    const std::string folder =
        is_others
            ? jobs_->folder_of(std::string(job_->owner_of_folder(name.substr(dir_prefix.size()))))
            : *own_folder_;
    if (is_others) other_job_dirs_.insert(run_->job_dir(folder));
    if (is_linked && !std::ranges::all_of(folder, hydra_can_parse)) return link_to(folder);
    return run_->job_dir(folder);
}

std::string FolderPlaceholders::link_to(const std::string& folder) {
    constexpr std::size_t longest_hint = 100;
    std::string hint = folder.substr(0, longest_hint);
    std::ranges::replace_if(
        hint, [](char letter) { return letter == '/' || !hydra_can_parse(letter); }, '_');
    std::string path =
        run_->root / links_folder / fmt::format("{}-{:016x}", hint, record::stable_hash(folder));
    if (std::ranges::count(links_, path, &FolderLink::path) == 0) {
        // The target is relative, so that the run can be moved.
        links_.push_back({path, record::RunFolder{".."}.job_dir(folder)});
    }
    return path;
}

}  // namespace berth::runtime
