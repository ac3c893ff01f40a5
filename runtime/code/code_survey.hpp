#pragma once

#include <map>
#include <string>

#include "runtime/code/find_code.hpp"
#include "runtime/code/repository.hpp"

namespace berth::runtime {

struct CodeVersion {
    std::string commit;  ///< Empty outside a repository.
    std::string code;    ///< A hash of the files that differ from the commit; empty if none does.

    /// A hash of all the files. A commit of other files, or of these as they are, leaves it be.
    std::uint64_t content = 0;

    bool operator==(const CodeVersion&) const = default;
    static auto fields(auto& self) { return std::tie(self.commit, self.code, self.content); }
};

struct CodeSurvey {
    FoundCode found;             ///< With the repository's own code among its files.
    std::filesystem::path root;  ///< The top of the repository, or else the code's home.
    CodeVersion version;
    std::uint64_t bytes = 0;
    Time changed_at = -never;  ///< When the last of the files did.
};

/// Reads files and runs git, so it is for a thread that may wait. It remembers what it has read,
/// and runs git again only after a change.
class CodeSurveyor {
public:
    [[nodiscard]] CodeSurvey survey(const CodeQuery& query);

private:
    struct KnownRepository {
        Repository repository;
        std::string stamp;
        std::uint64_t content = 0;  ///< Of its tracked files.
    };

    [[nodiscard]] const Repository& repository_at(const std::filesystem::path& top);
    [[nodiscard]] std::uint64_t content_of(const Repository& repository,
                                           const std::filesystem::path& top);

    SourceFiles sources_;
    std::map<std::filesystem::path, KnownRepository> repositories_;
};

}  // namespace berth::runtime
