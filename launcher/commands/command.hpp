#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace berth::launcher {

enum class ExitStatus : std::uint8_t {
    done = 0,
    failed = 1,
    bad_input = 2,
    stopped_early = 75,  ///< EX_TEMPFAIL, which a batch script can requeue on.
};

/// The words after the command's name.
using Arguments = std::vector<std::string>;

[[nodiscard]] ExitStatus run_command(const Arguments& arguments);
[[nodiscard]] ExitStatus tune_command(const Arguments& arguments);
[[nodiscard]] ExitStatus serve_command(const Arguments& arguments);
[[nodiscard]] ExitStatus load_command(const Arguments& arguments);
[[nodiscard]] ExitStatus size_command(const Arguments& arguments);
[[nodiscard]] ExitStatus shield_command(const Arguments& arguments);
[[nodiscard]] ExitStatus doctor_command(const Arguments& arguments);
[[nodiscard]] ExitStatus manual_command(const Arguments& arguments);
[[nodiscard]] ExitStatus status_command(const Arguments& arguments);
[[nodiscard]] ExitStatus logs_command(const Arguments& arguments);
[[nodiscard]] ExitStatus submit_command(const Arguments& arguments);
[[nodiscard]] ExitStatus cancel_command(const Arguments& arguments);
[[nodiscard]] ExitStatus retry_command(const Arguments& arguments);
[[nodiscard]] ExitStatus wait_command(const Arguments& arguments);
[[nodiscard]] ExitStatus profile_command(const Arguments& arguments);
[[nodiscard]] ExitStatus simulate_jobs_command(const Arguments& arguments);
[[nodiscard]] ExitStatus simulate_tune_command(const Arguments& arguments);
[[nodiscard]] ExitStatus simulate_serve_command(const Arguments& arguments);
[[nodiscard]] ExitStatus simulate_llm_command(const Arguments& arguments);
[[nodiscard]] ExitStatus simulate_carbon_command(const Arguments& arguments);
[[nodiscard]] ExitStatus report_command(const Arguments& arguments);
[[nodiscard]] ExitStatus results_command(const Arguments& arguments);
[[nodiscard]] ExitStatus estimate_command(const Arguments& arguments);

}  // namespace berth::launcher
