// The keys of a service file that only `protocol = "openai"` has.
#pragma once

#include "launcher/config/job_section.hpp"
#include "runtime/engine/serving/service_spec.hpp"

namespace berth::launcher {

inline constexpr std::string_view llm_service_keys = "ttft_ms max_wait";
inline constexpr std::string_view llm_variant_keys = "ranks launch ram mps max_concurrent";

/// Sets the target, the order, and the defaults that suit engines which are slow to load.
void read_llm_rules(const Setting& table, runtime::ServiceSpec& service);

/// For the service's last table.
void read_llm_variant(const JobSection& variant, runtime::ServiceSpec& service);

/// Call it once the variants and the limits have been read.
void finish_llm_service(const Setting& table, bool has_users, runtime::ServiceSpec& service);

}  // namespace berth::launcher
