#include "runtime/workers/require_shared.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/token.hpp"

namespace berth::runtime {

void require_shared(const record::RunFolder& folder, Workers& workers) {
    const std::filesystem::path root = weakly_canonical(absolute(folder.root));
    std::filesystem::path first_existing = root;
    std::error_code unwritable;
    while (!exists(first_existing, unwritable) && first_existing.has_relative_path()) {
        first_existing = first_existing.parent_path();
    }
    create_directories(root, unwritable);

    const std::string nonce = new_token();
    const std::filesystem::path file = root / (".nonce-" + nonce);
    // Whatever keeps the nonce from being written stops the record too, which reports it.
    Descriptor written = Descriptor::try_open(file, O_WRONLY | O_CREAT | O_EXCL);
    const bool is_written = written && written.write(nonce) && written.close();
    const std::vector<std::string> strangers =
        is_written ? workers.workers_that_miss({file, nonce}) : std::vector<std::string>();
    unlink(file.c_str());
    if (strangers.empty()) return;

    for (std::filesystem::path made = root; made != first_existing; made = made.parent_path()) {
        rmdir(made.c_str());
    }
    throw InputError(fmt::format(
        "{}: {}{} cannot see what is written there, so results would be lost; give --out a folder "
        "on a file system that all nodes share, at the same path",
        root.string(), strangers.front(),
        strangers.size() > 1 ? " and " + counted(strangers.size() - 1, "other worker") : ""));
}

}  // namespace berth::runtime
