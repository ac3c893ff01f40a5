#include <unistd.h>

#include <cmath>
#include <thread>

#include <fmt/format.h>

#include "analysis/report/service_report.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/input/text_file.hpp"
#include "base/text.hpp"
#include "launcher/commands/load_llm.hpp"
#include "launcher/commands/serving_options.hpp"
#include "launcher/commands/shared_options.hpp"
#include "launcher/config/access.hpp"
#include "launcher/terminal/console.hpp"
#include "record/storage/run_watch.hpp"
#include "runtime/serving/llm_load_target.hpp"
#include "runtime/serving/load_generator.hpp"
#include "wire/http/event_loop.hpp"

namespace berth::launcher {
namespace {

constexpr std::array tensor_load_options{
    Option{"batch", "N", "tensors: items in each (default 1)"},
    Option{"batches", "FILE", "tensors: or their sizes, as batch and probability"},
    Option{"sample", "FILE", "tensors: a request in JSON whose rows are sent (default: made up)"},
    Option{"json", nullptr, "tensors: send them as JSON, even if the server takes them in binary"},
    Option{"qos-ms", "Q", "tensors: the latency target, in milliseconds (default: the service's)"},
};

Syntax load_syntax() {
    std::vector<Option> options{
        {"rate", "R", "requests a second, at random (Poisson) times"},
        {"duration", "DURATION", "of those (default 10s)"},
        {"trace", "FILE", "or the requests themselves: arrival_s, and their sizes"},
        {"model", "M", "for a server that has several"},
        {"variant", "V", "ask for that one alone"},
        {"on-time", "SHARE", "of all requests, that must meet the target (default: the service's)"},
        {"token-file", "FILE", "the service's token (default: BERTH_TOKEN, or else DIR/token)"},
        {"wait", "DURATION", "for the service to be ready (default 10m)"},
        seed_option,
        format_option};
    options.insert(options.end(), tensor_load_options.begin(), tensor_load_options.end());
    options.insert(options.end(), llm_load_options.begin(), llm_load_options.end());
    return {"load", "DIR|HOST:PORT",
            "Sends requests to a service, each at its own time whatever has become of the others, "
            "and counts\n"
            "their latencies from then. DIR is the folder of berth serve; any other server of the "
            "Open\n"
            "Inference Protocol or of OpenAI's has an address. The status is 1 if too few were on "
            "time.",
            std::move(options), "berth load service1 --rate 500 --duration 30s"};
}

/// A run may not have made its folder yet.
wire::Address address_in_folder(const record::RunFolder& folder, Seconds patience) {
    constexpr Seconds patience_with_no_run = 10;
    for (const Seconds start = wire::steady_seconds();;) {
        const Seconds waited = wire::steady_seconds() - start;
        const bool is_live =
            (folder.holds_a_run() || waited >= std::min(patience, patience_with_no_run)) &&
            record::RunWatch(folder).is_live();
        if (is_live && exists(folder.address())) {
            const auto address = parse_address(read_text_file(folder.address(), "an address"));
            if (address) return *address;
        }
        if (waited >= (is_live ? patience : std::min(patience, patience_with_no_run))) {
            throw InputError(fmt::format("{}: no service is ready there; see berth status",
                                         folder.root.string()));
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
}

wire::Address service_address_in(const CommandLine& line, Seconds patience) {
    const std::string& place = line.operands().front();
    const std::string token = read_token(line.text("token-file"));
    std::error_code unreadable;
    const auto given = std::filesystem::is_directory(place, unreadable) || !is_among(':', place)
                           ? std::nullopt
                           : parse_address(place);
    const record::RunFolder folder{place};
    wire::Address address = given ? *given : address_in_folder(folder, patience);
    const bool takes_the_folders =
        token.empty() && !given && access(folder.token().c_str(), R_OK) == 0;
    address.token = takes_the_folders ? read_token(folder.token()) : token;
    return address;
}

void reject_others_options(const CommandLine& line, std::span<const Option> options,
                           std::string_view served) {
    for (const Option& option : options) {
        if (!line.has(option.name)) continue;
        line.reject(fmt::format("this server has {}, so --{} does not apply; remove it", served,
                                option.name));
    }
}

std::function<std::optional<Arrival>()> arrivals_in(const CommandLine& line) {
    if (const auto file = line.text("trace")) {
        return [trace = read_arrivals(*file), next = std::size_t{0}]() mutable {
            return next < trace.size() ? std::optional(trace[next++]) : std::nullopt;
        };
    }
    const auto items = static_cast<std::size_t>(
        line.whole_number("batch", 1, LatencyModel::most_items).value_or(1));
    const auto file = line.text("batches");
    return [sizes = file ? read_batches(*file, std::nullopt) : SizeMix({{items, 1}}),
            mean_gap = 1 / line.number("rate", 1e-3, highest_rate).value_or(1),
            end = line.duration("duration", 0).value_or(10), random = Random(policy_in(line).seed),
            time = 0.0]() mutable {
        time += random.exponential(mean_gap);
        return time < end ? std::optional(Arrival{time, sizes.draw(random)}) : std::nullopt;
    };
}

/// A server that lists no inputs is taken to have the sample's.
wire::InferRequest fitted(wire::InferRequest sample, wire::Signature& signature) try {
    if (signature.inputs.empty()) signature.inputs = specs_like(sample.inputs);
    if (signature.inputs.empty()) {
        throw InputError("the model's metadata lists no inputs; give a request with --sample");
    }
    if (sample.inputs.empty()) sample.inputs = signature.sample(1);
    signature.may_have_other_outputs = true;
    signature.fit(sample);
    return sample;
} catch (const wire::ProtocolError& error) {
    throw InputError(on_one_line(
        fmt::format("the sample does not fit the model, {}: {}", signature.text(), error.what())));
}

std::string as_text(const runtime::LoadOutcome& outcome, const analysis::Json& fields) {
    analysis::TextTable table(
        {"sent", fmt::format("{} in {}: {} answered, {} refused, {} failed", outcome.sent,
                             analysis::duration(outcome.seconds), outcome.latencies.count(),
                             outcome.refused, outcome.failed)});
    table.add({"latency",
               analysis::latency_text(outcome.latencies) + " (measured, from the scheduled send)"});
    if (std::isfinite(fields["qos_ms"].get<double>())) {
        table.add(
            {"on time",
             fmt::format(
                 "{} within {}, for a target of {}{}", analysis::percent(fields["on_time"]),
                 analysis::duration(fields["qos_ms"].get<double>() / 1000),
                 analysis::percent(fields["on_time_target"]),
                 fields["is_conclusive"] == true ? "; that passes with 99% confidence" : "")});
    }
    for (const auto& [version, count] : outcome.by_version) {
        if (!version.empty()) {
            table.add({"variant", fmt::format("{} gave {}", version,
                                              counted(static_cast<std::size_t>(count), "answer"))});
        }
    }
    if (outcome.failed > 0) table.add({"failure", outcome.first_failure});
    return table.render();
}

runtime::LoadPlan tensor_plan_in(const CommandLine& line) {
    runtime::LoadPlan plan{.next = arrivals_in(line)};
    if (const auto file = line.text("sample")) plan.sample = read_sample(*file);
    return plan;
}

ExitStatus load_tensors(const CommandLine& line, runtime::LoadTarget target,
                        runtime::LoadPlan plan) {
    const Format format = line.format();
    const std::optional<double> qos_ms = line.number("qos-ms", 0.01, 3.6e6);
    const std::optional<double> on_time = line.number("on-time", 0.5, 0.9999);
    const auto figure = [&](const char* name, double otherwise) {
        return target.metadata.figures.contains(name) ? target.metadata.figures.at(name)
                                                      : otherwise;
    };
    plan.sample = fitted(std::move(plan.sample), target.metadata.signature);
    plan.is_binary = target.takes_binary && !line.has("json");
    plan.latency_target = qos_ms.value_or(figure("qos_ms", never)) / 1000;
    const double wanted = on_time.value_or(figure("on_time", RoutingRules{}.on_time_target));
    const runtime::LoadOutcome outcome = runtime::generate_load(target, plan);

    const double share = static_cast<double>(outcome.on_time) / static_cast<double>(outcome.sent);
    const analysis::Json fields{
        {"sent", outcome.sent},
        {"answered", outcome.latencies.count()},
        {"refused", outcome.refused},
        {"failed", outcome.failed},
        {"seconds", outcome.seconds},
        {"qos_ms", 1000 * plan.latency_target},
        {"on_time", share},
        {"on_time_target", wanted},
        {"is_conclusive",
         passes_with_confidence(outcome.sent, outcome.sent - outcome.on_time, wanted)},
        {"latency_ms", analysis::latency_fields(outcome.latencies)},
        {"refusal_ms", analysis::latency_fields(outcome.refusals)},
        {"variants", outcome.by_version},
        {"first_failure", outcome.first_failure}};
    print_result(format == Format::json ? analysis::json_text(fields) : as_text(outcome, fields));
    return share >= wanted ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace

ExitStatus load_command(const Arguments& arguments) {
    const CommandLine line(load_syntax(), arguments);
    if (line.operands().size() != 1) line.reject("name one service's folder, or an address");
    const std::array paces{line.has("rate"), line.has("trace"), line.has("concurrency")};
    if (std::ranges::count(paces, true) != 1) {
        line.reject("give one of --rate, --trace and --concurrency");
    }
    // The wait for a service may be long, so all is checked first that does not depend on its kind.
    std::optional<runtime::LoadPlan> plan;
    const auto trace = line.text("trace");
    if (!trace || std::ranges::any_of(tensor_load_options, [&](const Option& option) {
            return line.has(option.name);
        })) {
        plan = tensor_plan_in(line);
    } else if (access(trace->c_str(), R_OK) != 0) {
        throw InputError(fmt::format("{}: cannot be read: {}", *trace, errno_text()));
    }
    const Seconds patience = line.duration("wait", 0).value_or(600);
    const wire::Address address = service_address_in(line, patience);
    if (runtime::serves_a_language_model(address)) {
        reject_others_options(line, tensor_load_options, "a language model");
        return load_language_model(line, address, patience);
    }
    runtime::LoadTarget target{address, line.text("model").value_or(""),
                               line.text("variant").value_or("")};
    target.await(patience);
    reject_others_options(line, llm_load_options, "a model of tensors");
    return load_tensors(line, std::move(target), plan ? std::move(*plan) : tensor_plan_in(line));
}

}  // namespace berth::launcher
