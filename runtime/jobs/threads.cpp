#include "runtime/jobs/threads.hpp"

#include <algorithm>
#include <limits>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "runtime/devices/control_groups.hpp"
#include "runtime/jobs/scrub.hpp"

namespace berth::runtime {
namespace {

constexpr double no_quota = std::numeric_limits<double>::infinity();
constexpr std::string_view decimal_digits = "0123456789";

/// cgroup v2 has both numbers in one file, and "max" for no quota; v1 has two files, and -1.
double quota_in(const std::filesystem::path& group) {
    std::string text;
    for (const char* file : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
        text += read_system_file(group / file).value_or("") + " ";
    }
    const auto words = split(text);
    if (words.size() < 2) return no_quota;
    const double quota = to_double(words[0]).value_or(0);
    const double period = to_double(words[1]).value_or(0);
    return quota > 0 && period > 0 ? quota / period : no_quota;
}

bool counts_threads(std::string_view name) {
    static const auto others = split(
        "BLIS_NT JULIA_CPU_THREADS NCPUS NUMEXPR_MAX_THREADS POLARS_MAX_THREADS RAYON_RS_NUM_CPUS "
        "TBB_MAX_ALLOWED_PARALLELISM TF_NUM_INTEROP_THREADS TF_NUM_INTRAOP_THREADS "
        "VECLIB_MAXIMUM_THREADS");
    return name.ends_with("_NUM_THREADS") || std::ranges::count(others, name) > 0;
}

/// With any of these, importing PyTorch pins its process to one core, and its data loaders too.
bool pins_threads(std::string_view name, std::string_view value) {
    static const auto names = split(
        "OMP_PROC_BIND OMP_PLACES GOMP_CPU_AFFINITY KMP_AFFINITY KMP_HW_SUBSET KMP_PLACE_THREADS");
    static const auto refusals = split("false disabled none");
    return std::ranges::count(names, name) > 0 &&
           std::ranges::count(refusals, lower_case(value)) == 0;
}

/// Caps each number in the value, since OpenMP's is a list, and MKL has
/// "MKL_DOMAIN_BLAS=8, MKL_DOMAIN_FFT=2".
std::string capped(std::string_view value, int most) {
    std::string result;
    while (!value.empty()) {
        const std::string_view number = value.substr(0, value.find_first_not_of(decimal_digits));
        const std::string_view part = number.empty() ? value.substr(0, 1) : number;
        if (to_double(number).value_or(0) > most) {
            result += std::to_string(most);
        } else {
            result += part;
        }
        value.remove_prefix(part.size());
    }
    return result;
}

}  // namespace

double cpu_quota(const std::filesystem::path& sysfs_root, std::string_view cgroups) {
    double least = no_quota;
    for (const auto& group : control_group_folders(sysfs_root, cgroups, "cpu")) {
        least = std::min(least, quota_in(group));
    }
    return least;
}

void fit_threads(Environment& environment, int threads, const std::vector<std::string>& kept) {
    std::erase_if(environment, [&](const auto& entry) {
        return pins_threads(entry.first, entry.second) && !is_kept(entry.first, kept);
    });
    for (auto& [name, value] : environment) {
        if (counts_threads(name) && !is_kept(name, kept)) value = capped(value, threads);
    }
    // Most libraries fall back on OMP_NUM_THREADS, and treat an empty value or a 0 as unset.
    std::string& open_mp = environment["OMP_NUM_THREADS"];
    if (open_mp.find_first_of(decimal_digits.substr(1)) == std::string::npos) {
        open_mp = std::to_string(threads);
    }
}

}  // namespace berth::runtime
