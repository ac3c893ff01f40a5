#include "runtime/code/repository.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <vector>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "runtime/code/file_kinds.hpp"

namespace berth::runtime {
namespace {

std::vector<char*> as_c_list(std::vector<std::string>& strings) {
    std::vector<char*> list;
    list.reserve(strings.size() + 1);
    for (std::string& text : strings) list.push_back(text.data());
    list.push_back(nullptr);
    return list;
}

/// Git's output, or nothing if it fails. Unlike fork, posix_spawn copies no memory, so it is safe
/// once MPI has started.
std::optional<std::string> ask_git(const std::filesystem::path& top,
                                   std::vector<std::string> words) {
    words.insert(words.begin(), {"git", "-C", top, "--no-optional-locks", "-c", "core.fsmonitor="});
    // A run that a hook starts would otherwise be told of the hook's repository.
    std::vector<std::string> variables;
    for (const auto& [name, value] : current_environment()) {
        if (!name.starts_with("GIT_") || name.starts_with("GIT_CONFIG") ||
            name == "GIT_EXEC_PATH") {
            variables.push_back(fmt::format("{}={}", name, value));
        }
    }
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
    const Descriptor output(ends[0]);
    Descriptor input(ends[1]);
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_adddup2(&streams, input.number(), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&streams, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t git = 0;
    const int error = posix_spawnp(&git, "git", &streams, nullptr, as_c_list(words).data(),
                                   as_c_list(variables).data());
    posix_spawn_file_actions_destroy(&streams);
    input = {};
    if (error != 0) return std::nullopt;

    constexpr std::size_t bytes_at_a_time = 1U << 16U;
    std::string text;
    for (std::string part; !(part = output.read(bytes_at_a_time)).empty();) text += part;
    int status = 0;
    while (waitpid(git, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0 ? std::optional(std::move(text)) : std::nullopt;
}

/// Limited to code, so that git never reads a tracked data set to see whether it has changed.
std::optional<std::string> ask_git_about_code(const std::filesystem::path& top,
                                              std::vector<std::string> words) {
    words.emplace_back("--");
    for (const Words* endings : {&source_endings(), &settings_endings()}) {
        for (const std::string_view ending : *endings) words.push_back(fmt::format("*.{}", ending));
    }
    return ask_git(top, std::move(words));
}

}  // namespace

std::optional<std::filesystem::path> Repository::top_above(std::filesystem::path folder) {
    for (; folder.has_relative_path(); folder = folder.parent_path()) {
        if (access((folder / ".git").c_str(), F_OK) == 0) return folder;
    }
    return std::nullopt;
}

Repository Repository::read(const std::filesystem::path& top) {
    Repository repository{top / ".git"};
    const std::string head = ask_git(top, {"rev-parse", "--absolute-git-dir", "HEAD"}).value_or("");
    const Words lines = split(head, "\n");
    if (lines.size() != 2) return repository;
    const auto tracked = ask_git_about_code(top, {"ls-files", "-z"});
    const auto changes = ask_git_about_code(
        top, {"status", "--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules"});
    if (!tracked || !changes) return repository;

    repository.git_folder = lines[0];
    repository.commit = lines[1];
    constexpr std::string_view separator{"\0", 1};
    for (const std::string_view name : split(*tracked, separator)) {
        repository.tracked.insert(top / name);
    }
    for (const std::string_view change : split(*changes, separator)) {
        repository.changed.insert(top / change.substr(std::string_view("XY ").size()));
    }
    return repository;
}

std::string Repository::stamp() const {
    std::string text;
    for (const char* name : {"HEAD", "logs/HEAD", "index"}) {
        struct stat status{};
        stat((git_folder / name).c_str(), &status);
        text +=
            fmt::format("{} {} {} ", status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    }
    return text;
}

}  // namespace berth::runtime
