#include "launcher/config/llm_keys.hpp"

#include <algorithm>

#include "launcher/config/job_template.hpp"
#include "launcher/terminal/console.hpp"
#include "policies/core/named.hpp"
#include "policies/llm/llm_router.hpp"

namespace berth::launcher {

void read_llm_rules(const Setting& table, runtime::ServiceSpec& service) {
    constexpr Seconds minute = 60;
    runtime::ServiceSetting& setting = service.setting;
    RoutingRules& rules = setting.rules;
    const auto target = table.find("ttft_ms");
    rules.latency_target = target ? target->number(0.01) / 1000 : never;
    const auto order = table.find("order");
    rules.order =
        order
            ? from_name<RequestOrder>(order->one_of({"boost", "fcfs"})).value_or(default_llm_order)
            : default_llm_order;
    setting.timeout = service.batch ? 60 * minute : 10 * minute;
    setting.start_timeout = 60 * minute;
    service.scale_down_after = 10 * minute;
}

void read_llm_variant(const JobSection& variant, runtime::ServiceSpec& service) {
    if (!variant.sets("command")) {
        variant.reject(variant.where(),
                       "has no command; add one that starts its server on {host} and {port}");
    }
    if (std::ranges::count(placeholders_in(variant), runtime::replica_port) == 0) {
        print_warning(variant.where().before(
            "the variant has no {port}, so berth may wait in vain for it to listen there"));
    }
    runtime::VariantTable& table = service.tables.back();
    if (!variant.find("model_name")) table.model_name.clear();
    if (const auto most = variant.find("max_concurrent")) {
        table.most_open = static_cast<std::size_t>(most->whole_number(1));
    }
}

void finish_llm_service(const Setting& table, bool has_users, runtime::ServiceSpec& service) {
    constexpr double targets_to_the_longest_wait = 10;
    runtime::ServiceSetting& setting = service.setting;
    if (const auto wait = table.find("max_wait")) {
        setting.longest_wait = wait->positive_duration();
    } else if (setting.rules.latency_target != never) {
        setting.longest_wait =
            std::max(1.0, targets_to_the_longest_wait * setting.rules.latency_target);
    } else if (has_users) {
        setting.longest_wait = setting.timeout;  // a job would rather wait than fail
    }

    // Of names that are alike, the service's wins over a variant's, and that over a replica's.
    for (const runtime::VariantTable& each : service.tables) {
        if (each.model_name.empty()) continue;
        const std::size_t variant = each.deployment.variant;
        runtime::AskedVariant& asked =
            setting.models.try_emplace(each.model_name, variant).first->second;
        if (asked != variant) asked.reset();
    }
    for (std::size_t i = 0; i < setting.variants.size(); ++i)
        setting.models[setting.variants[i]] = i;
    setting.models[setting.name] = std::nullopt;
}

}  // namespace berth::launcher
