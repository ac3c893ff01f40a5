#include "launcher/config/sharing_keys.hpp"

#include <cmath>

#include <fmt/format.h>

namespace berth::launcher {
namespace {

constexpr double least_gpu_fraction = 0.01;

/// What is wrong with a real number of GPUs, and the remedy; empty if nothing is.
std::string fault_in_gpu_count(double count) {
    constexpr const char* remedy = "write a fraction such as 0.25, or a whole number";
    if (!std::isfinite(count)) return fmt::format("is no amount of GPUs; {}", remedy);
    if (count < 0) return fmt::format("is negative; {}", remedy);
    if (count == 0) {
        return "is no part of a GPU; write a fraction such as 0.25, or 0 for a job with no GPU";
    }
    if (count < least_gpu_fraction) {
        return fmt::format("is too small a part of a GPU; write {} or more", least_gpu_fraction);
    }
    if (count > 1 && count != std::floor(count)) {
        return fmt::format(
            "is over 1 and not whole, and a rank can share only one GPU; write {:.0f} or {:.0f}",
            std::floor(count), std::ceil(count));
    }
    return "";
}

/// Why the job cannot have `share`, and the remedy; empty if it can.
std::string obstacle_to_sharing(const runtime::JobTemplate& job) {
    if (job.gpu_fraction < 1) {
        return fmt::format(
            "and gpus_per_rank = {}; keep the fraction to choose its part yourself, or share to "
            "let berth find out",
            job.gpu_fraction);
    }
    if (job.ranks > 1) {
        return fmt::format(
            "and {} ranks, but share is for jobs of one rank; remove it, or give gpus_per_rank a "
            "fraction",
            job.ranks);
    }
    if (job.gpus_per_rank > 1) {
        return fmt::format("and gpus_per_rank = {}, but share is for jobs on one GPU; remove one",
                           job.gpus_per_rank);
    }
    return "";
}

}  // namespace

void read_gpus_per_rank(const JobSection& job, runtime::JobTemplate& job_template) {
    const auto gpus = job.find("gpus_per_rank");
    if (!gpus) return;
    const auto typed = gpus->any_number();
    if (!typed) gpus->reject("must be a whole number or a fraction such as 0.25, without quotes");
    if (const std::string fault = fault_in_gpu_count(*typed);
        !fault.empty() && (gpus->is_real() || *typed < 0)) {
        gpus->reject(fmt::format("is {}, which {}", gpus->as_typed(), fault));
    }
    if (*typed == std::floor(*typed)) {
        job_template.gpus_per_rank = static_cast<std::size_t>(gpus->whole_number(0));
        return;
    }
    job_template.gpu_fraction = *typed;
}

/// A default is for the jobs that it suits.
void read_sharing_keys(const JobSection& job, runtime::JobTemplate& job_template) {
    if (const auto mps = job.find("mps")) job_template.may_use_mps = mps->flag();
    const auto share = job.find("share");
    const bool shares = share && share->flag();
    if (shares && job.sets("share") && !job.sets("gpus_per_rank")) job_template.gpu_fraction = 1;
    job_template.needs.request.demand.fraction = job_template.gpu_fraction;
    if (!share || !shares) return;
    const std::string obstacle = obstacle_to_sharing(job_template);
    if (!obstacle.empty() && job.sets("share")) job.reject(share->where(), "has share " + obstacle);
    job_template.needs.request.demand.shares = obstacle.empty();
}

}  // namespace berth::launcher
