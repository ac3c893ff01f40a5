// Makes a script fail when a stage of one of its pipelines does. bash's pipefail would also fail
// `yes | head -1`, and would reach into the files that the script sources.
#pragma once

#include <string>

namespace berth::runtime {

struct StrictScript {
    std::string preamble;  ///< For bash, on one line. It is empty if any sh can run the body.
    std::string body;      ///< The script, with its line numbers unchanged.
};

/// Each pipeline gets the status of its last stage that failed, other than by SIGPIPE. From where a
/// script sets or unsets pipefail, its pipelines are left as they are. Once a trap of
/// a stop signal has run, a failing line no longer ends the script.
[[nodiscard]] StrictScript strict_script(std::string script);

}  // namespace berth::runtime
