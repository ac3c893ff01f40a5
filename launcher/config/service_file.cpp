#include "launcher/config/service_file.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/token.hpp"
#include "launcher/config/access.hpp"
#include "launcher/config/job_section.hpp"
#include "launcher/config/llm_keys.hpp"
#include "launcher/config/service_token.hpp"
#include "launcher/terminal/console.hpp"
#include "policies/core/named.hpp"
#include "record/folder/folder_access.hpp"
#include "runtime/jobs/contract.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_tables = 16;
constexpr std::size_t most_per_slot = 64;

/// A replica is stopped only once it has answered its last call.
constexpr Seconds replica_grace = 5;

/// A language model's answers take longer, and those in hand at the end are given most of this.
constexpr Seconds engine_grace = 20;

constexpr std::string_view tensor_service_keys =
    "qos_ms dispatch independent_rows max_batch sample";
constexpr std::string_view tensor_variant_keys = "onnx checkpoint replicas_per_slot";

/// The shared keys and those of the service's protocol. One of the other protocol is refused.
Words keys_for(const Setting& table, const runtime::ServiceSpec& service, std::string_view shared,
               std::string_view for_tensors, std::string_view for_llms) {
    const bool is_llm = service.is_language_model();
    for (const std::string_view key : split(is_llm ? for_tensors : for_llms)) {
        const auto stray = table.is_table() ? table.find(key) : std::nullopt;
        if (!stray) continue;
        if (!is_llm)
            stray->reject(R"(is for protocol = "openai"; add that to [service], or remove this)");
        stray->reject(fmt::format(
            R"(is not for protocol = "openai"; {})",
            key == "qos_ms" ? "give ttft_ms, a target for the first token" : "remove it"));
    }
    Words keys = split(shared);
    std::ranges::copy(split(is_llm ? for_llms : for_tensors), std::back_inserter(keys));
    return keys;
}

double number_within(const Setting& setting, double least, double most) {
    const double number = setting.number(least);
    if (number > most) setting.reject(fmt::format("is {}, but must be {} or less", number, most));
    return number;
}

std::size_t count_up_to(const Setting& setting, std::size_t most) {
    const auto count = static_cast<std::size_t>(setting.whole_number(1));
    if (count > most) setting.reject(fmt::format("is {}, but must be {} or less", count, most));
    return count;
}

void read_access(const Setting& table, const std::filesystem::path& base,
                 runtime::ServiceSetting& setting) {
    const auto listen = table.find("listen");
    const auto address = listen ? parse_address(listen->word()) : setting.address;
    if (!address) {
        listen.value_or(table).reject("must be a port, a host, or both, as in \"0.0.0.0:8000\"");
    }
    setting.address = *address;
    const auto file = table.find("token_file");
    setting.address.token = read_token(file ? std::optional(base / file->text()) : std::nullopt);
    if (file && record::withheld_by(base / file->text(), base) == record::writing_by_others) {
        print_warning(fmt::format(
            "{0} can be read by all users, who can then call the service; use chmod 600 {0}",
            on_one_line(file->text())));
    }
    if (!listen) return;
    bool is_private = false;
    try {
        is_private = wire::is_loopback(setting.address.host);
    } catch (const std::runtime_error& error) {
        listen->reject(fmt::format("will not do: {}", error.what()));
    }
    if (!is_private && setting.address.token.empty()) {
        listen->reject(
            "can be reached from other machines, so it needs a token; add a token_file, or set "
            "BERTH_TOKEN");
    }
}

void read_tensor_rules(const Setting& table, runtime::ServiceSetting& setting) {
    constexpr double targets_to_a_timeout = 20;
    RoutingRules& rules = setting.rules;
    const auto target = table.find("qos_ms");
    if (!target) {
        table.where().reject(
            "the service has no latency target; add one, as in qos_ms = 50, or "
            R"(for a language model, protocol = "openai")");
    }
    rules.latency_target = number_within(*target, 0.01, 3.6e6) / 1000;
    setting.timeout = std::max(setting.timeout, targets_to_a_timeout * rules.latency_target);
    if (const auto dispatch = table.find("dispatch")) {
        rules.dispatch = dispatch_named(dispatch->one_of(dispatch_names()));
    }
    if (const auto order = table.find("order")) rules.order = order->choice<RequestOrder>();
}

void read_limits(const Setting& table, runtime::ServiceSetting& setting) {
    if (const auto share = table.find("on_time")) {
        setting.rules.on_time_target = number_within(*share, 0.5, 0.9999);
    }
    if (const auto most = table.find("max_batch")) {
        setting.largest_batch = count_up_to(*most, LatencyModel::most_items);
    }
    if (const auto time = table.find("timeout")) setting.timeout = time->positive_duration();
    if (const auto time = table.find("start_timeout")) {
        setting.start_timeout = time->positive_duration();
    }
    wire::ServerLimits& limits = setting.limits;
    if (const auto size = table.find("max_body")) limits.largest_body = size->bytes();
    limits.memory = std::max(limits.memory, 4 * limits.largest_body);
    if (const auto size = table.find("memory")) {
        limits.memory = size->bytes();
        if (!table.find("max_body")) {
            limits.largest_body = std::min(limits.largest_body, limits.memory / 4);
        }
        if (limits.memory < 4 * limits.largest_body) {
            size->reject("must be 4 times max_body, or more");
        }
    }
}

void read_planning(const Setting& table, runtime::ServiceSpec& service) {
    const auto floor = table.find("accuracy_floor");
    const auto weight = table.find("accuracy_weight");
    if (floor && weight) weight->reject("cannot stand beside accuracy_floor; keep one of them");
    if (weight) service.goal.weight = number_within(*weight, 0, 1);
    if (floor) {
        const std::vector<double>& accuracies = service.accuracies;
        const double least = floor->number(0);
        service.goal.floor = least;
        if (std::ranges::all_of(accuracies, [&](double accuracy) { return accuracy < least; })) {
            floor->reject(fmt::format("is above the best variant's accuracy of {}; lower it",
                                      std::ranges::max(accuracies)));
        }
    }
    if (const auto cost = table.find("minimize")) {
        service.minimizes_rent = cost->one_of({"co2", "cloud_usd"}) == "cloud_usd";
    }
    if (const auto rate = table.find("rate")) service.expected_load = number_within(*rate, 0, 1e7);
    if (const auto time = table.find("scale_down_after")) {
        service.scale_down_after = time->positive_duration();
    }
    if (const auto time = table.find("duration")) service.duration = time->positive_duration();
    if (const auto stays = table.find("outlives_jobs")) service.outlives_jobs = stays->flag();
}

void read_replicas(const JobSection& variant, runtime::VariantTable& table) {
    if (const auto each = variant.find("replicas_per_slot")) {
        const std::size_t most = count_up_to(*each, most_per_slot);
        while (table.sharings.back() < most) {
            table.sharings.push_back(std::min(most, 2 * table.sharings.back()));
        }
    }
    const auto replicas = variant.find("replicas");
    if (!replicas) return;
    Deployment& limits = table.deployment;
    if (!replicas->is_table()) {
        limits.fewest = limits.most = static_cast<std::size_t>(replicas->whole_number(1));
        return;
    }
    replicas->allow_only({"min", "max"}, "replicas");
    const auto least = replicas->find("min");
    const int fewest = least ? least->whole_number(0) : 0;
    limits.fewest = static_cast<std::size_t>(fewest);
    if (const auto most = replicas->find("max")) {
        limits.most = static_cast<std::size_t>(most->whole_number(std::max(fewest, 1)));
    }
}

void add_table(const JobSection& variant, runtime::ServiceSpec& service) {
    const Words sources{"onnx", "checkpoint", "command"};
    if (!service.is_language_model() && std::ranges::count_if(sources, [&](std::string_view key) {
                                            return variant.sets(key);
                                        }) != 1) {
        variant.reject(variant.where(), "must have one of onnx, checkpoint and command");
    }
    if (variant.sets("onnx") && !exists(runtime::beside_berth(runtime::onnx_replica_program))) {
        variant.reject(
            variant.where(),
            "is an ONNX model, but berth was built without ONNX Runtime; install conda-forge's "
            "onnxruntime-cpp, and build berth with -DONNXRUNTIME_ROOT set to its prefix");
    }
    std::vector<std::string>& names = service.setting.variants;
    const auto place =
        static_cast<std::size_t>(std::ranges::find(names, variant.name()) - names.begin());
    if (place == names.size()) {
        names.push_back(variant.name());
        service.accuracies.push_back(unknown);
    }
    if (const auto given = variant.find("accuracy")) {
        const double before = std::exchange(service.accuracies[place], given->number(1e-9));
        if (!std::isnan(before) && before != service.accuracies[place]) {
            given->reject("differs from that of the variant of the same name; rename one of them");
        }
    }
    runtime::VariantTable& table = service.tables.emplace_back();
    table.deployment.variant = place;
    table.is_built_in = !variant.sets("command");
    const auto model_name = variant.find("model_name");
    table.model_name = model_name ? model_name->word() : service.setting.name;
    if (const auto retries = variant.find("retries")) table.retries = retries->whole_number(0);
    if (const auto allowed = variant.find("allow_unauthenticated")) {
        if (table.is_built_in) {
            allowed->reject(
                "is for a command, as berth's own replicas check their token; remove it");
        }
        table.allows_unauthenticated = allowed->flag();
    }
    read_replicas(variant, table);
    if (service.is_language_model()) read_llm_variant(variant, service);
}

void require_accuracies(const std::vector<JobSection>& variants,
                        const runtime::ServiceSpec& service) {
    if (service.accuracies.size() == 1 && !service.goal.floor) return;
    for (std::size_t i = 0; i < variants.size(); ++i) {
        if (std::isnan(service.accuracies[service.tables[i].deployment.variant]) &&
            !variants[i].sets("checkpoint")) {
            variants[i].reject(variants[i].where(),
                               "has no accuracy to weigh it by; add one, as in accuracy = 0.91");
        }
    }
}

void require_whole_gpus(const runtime::JobTemplate& job, const JobSection& variant, bool is_llm) {
    const auto gpus = variant.find("gpus_per_rank");
    if (!gpus || job.gpu_fraction == 1 || (is_llm && job.ranks == 1)) return;
    variant.reject(
        gpus->where(),
        fmt::format("has gpus_per_rank = {}, but a service plans and measures {} on whole "
                    "GPUs; remove that key",
                    gpus->as_typed(), is_llm ? "replicas of several ranks" : "its replicas"));
}

/// Replicas outrank any other job, and it is the service that starts them again.
runtime::SharedTemplate replica_of(runtime::JobTemplate job, const JobSection& variant,
                                   const runtime::VariantTable& table,
                                   const runtime::ServiceSpec& service) {
    require_whole_gpus(job, variant, service.is_language_model());
    job.env["BERTH_REPLICA_TOKEN"] = {service.replica_token};
    job.env["BERTH_MODEL_NAME"] = {table.model_name.empty() ? service.setting.name
                                                            : table.model_name};
    if (service.is_language_model()) {
        job.is_llm_engine = true;
        // These engines then check the token with no word in the command.
        job.env["VLLM_API_KEY"] = job.env["LLAMA_API_KEY"] = {service.replica_token};
    }
    if (table.is_built_in) {
        auto& words = std::get<std::vector<runtime::Template>>(job.command);
        words.insert(words.end(), {{"--copies"}, {std::to_string(table.sharings.back())}});
    }
    JobRequest& request = job.needs.request;
    request.is_standing = true;
    request.priority = INT32_MAX / 2;
    request.retries = 0;
    if (!variant.sets("grace"))
        request.grace = job.is_llm_engine && !service.batch ? engine_grace : replica_grace;
    return std::make_shared<const runtime::JobTemplate>(std::move(job));
}

std::vector<JobSection> variants_in(const Setting& root, const runtime::ServiceSpec& service) {
    const auto list = root.find("variant");
    if (!list || list->items().empty()) {
        root.where().reject(
            fmt::format("there is no model; add a [[variant]] with a name, and {}",
                        service.is_language_model() ? "a command" : "onnx, checkpoint or command"));
    }
    if (list->items().size() > most_tables) {
        list->reject(fmt::format("may be given {} times at most", most_tables));
    }
    std::vector<JobSection> variants;
    for (const Setting& variant : list->items()) {
        variants.push_back(JobSection::of_replicas(
            variant,
            keys_for(variant, service, "accuracy model_name replicas allow_unauthenticated",
                     tensor_variant_keys, llm_variant_keys)));
    }
    return variants;
}

}  // namespace

ServiceFile read_service_file(const std::filesystem::path& path, const record::RunFolder& folder,
                              bool has_batch) {
    const record::SubmissionRow source = load_job_file(path);
    const TomlFile toml(source.file, source.text);
    const Setting root = toml.root();
    root.allow_only({"service", "variant", "job", "defaults", "site", "budget"},
                    "the file's top level");
    const auto table = root.find("service");
    if (!table) root.where().reject("there is no [service]; add one, with a name and qos_ms");

    runtime::ServiceSpec service{.file = source.file};
    runtime::ServiceSetting& setting = service.setting;
    if (const auto protocol = table->is_table() ? table->find("protocol") : std::nullopt) {
        setting.protocol = protocol->choice<runtime::Protocol>();
    }
    if (has_batch && !service.is_language_model()) {
        table->where().reject(R"(--batch is for a language model; add protocol = "openai" here)");
    }
    if (has_batch) service.batch.emplace();
    table->allow_only(
        keys_for(
            *table, service,
            "name protocol on_time listen token_file order rate accuracy_floor accuracy_weight "
            "minimize scale_down_after duration outlives_jobs timeout start_timeout max_body "
            "memory",
            tensor_service_keys, llm_service_keys),
        "[service]");
    const auto name = table->find("name");
    setting.name = name ? name->word() : "model";
    if (name && (trim(setting.name).empty() || on_one_line(setting.name) != setting.name)) {
        name->reject("must be one line, without control characters");
    }
    service.is_language_model() ? read_llm_rules(*table, service)
                                : read_tensor_rules(*table, setting);
    read_limits(*table, setting);
    read_access(*table, source.folder, setting);
    ensure_token(setting.address, folder);
    service.has_default_address = !table->find("listen");
    if (const auto sample = table->find("sample")) {
        setting.sample = read_sample(std::filesystem::path(source.folder) / sample->text());
    }

    const std::vector<JobSection> variants = variants_in(root, service);
    for (const JobSection& variant : variants) add_table(variant, service);
    read_planning(*table, service);
    require_accuracies(variants, service);
    const auto is_declared = table->find("independent_rows");
    setting.rules.has_independent_items =
        is_declared ? is_declared->flag()
                    : std::ranges::all_of(variants, [](const JobSection& variant) {
                          return variant.sets("checkpoint");
                      });

    std::map<std::string, std::string> secrets{{"BERTH_TOKEN", setting.address.token}};
    if (service.is_language_model()) secrets["OPENAI_API_KEY"] = setting.address.token;
    JobFile jobs = service_job_file(root, variants, source.folder, std::move(secrets));
    if (service.is_language_model()) {
        const auto uses_it = [](const runtime::JobSpec& job) {
            return job.job_template->needs.request.awaits_service;
        };
        finish_llm_service(*table, std::ranges::any_of(jobs.jobs, uses_it), service);
    }
    service.replica_token = new_token();
    for (std::size_t i = 0; i < variants.size(); ++i) {
        runtime::SharedTemplate& replica = jobs.open_templates[i];
        replica = replica_of(*replica, variants[i], service.tables[i], service);
        service.tables[i].replica = replica;
    }
    return {std::move(jobs), std::move(service)};
}

}  // namespace berth::launcher
