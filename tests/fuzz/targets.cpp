#include "tests/fuzz/targets.hpp"

#include <cmath>

#include <zlib.h>

#include "base/codec.hpp"
#include "base/input/stray_rows.hpp"
#include "base/input/table.hpp"
#include "base/text.hpp"
#include "launcher/config/llm_trace_file.hpp"
#include "launcher/config/pairs_file.hpp"
#include "record/storage/journal.hpp"
#include "runtime/jobs/placeholders.hpp"
#include "runtime/reading/format.hpp"
#include "runtime/reading/pace.hpp"
#include "runtime/reading/source_choice.hpp"
#include "runtime/transport/messages.hpp"
#include "tests/fuzz/llm_targets.hpp"
#include "tests/fuzz/promises.hpp"
#include "tests/support/event_files.hpp"
#include "tests/support/files.hpp"
#include "wire/inference/signature.hpp"

namespace berth::testing {
namespace {

void read_every_cell(const Table& table) {
    for (const Table::Row& row : table.rows()) {
        require(row.cells.size() == table.header().cells.size(),
                "a row is not as wide as the header");
        for (std::size_t column = 0; column < row.cells.size(); ++column) {
            is_taken<InputError>(
                [&] { require(table.amount(row, column) >= 0, "an amount is negative"); });
            is_taken<InputError>([&] { std::ignore = table.whole_number(row, column, 0); });
        }
    }
}

void table(std::string_view bytes) {
    const auto is_number = [](std::string_view cell) { return to_double(cell).has_value(); };
    is_taken<InputError>([&] { read_every_cell(Table("t", bytes, "a")); });
    is_taken<InputError>([&] { read_every_cell(Table::as_typed("t", bytes, {"a"})); });
    is_taken<InputError>([&] { reject_stray_rows(Table::as_typed("t", bytes, {"a"}), {0}); });
    is_taken<InputError>([&] { read_every_cell(Table::above_rows_with("t", bytes, is_number)); });
}

void pairs(std::string_view bytes) {
    Cluster cluster;
    const NodeId node = cluster.nodes.add({.name = "n"});
    for (const char* name : {"A100 40GB", "A100 80GB"}) {
        cluster.slots.add(with_described_gpu({.node = node}, {name, name}));
    }
    const Scores scores = equal_scores(cluster);
    is_taken<InputError>([&] {
        const PairTable table = launcher::read_pairs("t", bytes, cluster, scores);
        for (const ClassId one : scores.ids()) {
            for (const ClassId other : scores.ids()) {
                const double speed = table.speed(DeviceId{}, one, other);
                require(speed >= 0 && speed < 2, "a speed is no ratio");
                require((speed > 0) == (table.speed(DeviceId{}, other, one) > 0),
                        "only one of a pair can run");
            }
        }
    });
}

void llm_trace(std::string_view bytes) {
    is_taken<InputError>([&] {
        Time last = 0;
        for (const auto& [arrival, prompt, output] : launcher::read_llm_trace("t", bytes, 512)) {
            require(std::isfinite(arrival) && arrival >= std::exchange(last, arrival),
                    "the arrivals are out of order");
            require(prompt.tokens >= 1 && output >= 0, "a length is no length");
            require(static_cast<double>(prompt.blocks.size()) == std::ceil(prompt.tokens / 512),
                    "the blocks do not cover the prompt");
        }
    });
}

void report_line(std::string_view bytes) {
    std::string refused;
    const runtime::ReportLine line = runtime::parse_report_line(bytes, refused);
    require(line.seconds.value_or(0) >= 0, "a step's time is negative");
    for (const runtime::Metric& metric : line.metrics) {
        require(metric.name == on_one_line(metric.name), "a metric's name cannot be shown");
    }
}

/// Feeds the bytes in two parts, as a file that is being written gives them.
void read_in_parts(runtime::Format& format, std::string_view bytes) {
    runtime::Findings found;
    const std::uint64_t taken = format.take(bytes.substr(0, bytes.size() / 2), false, found);
    std::ignore =
        format.take(bytes.substr(std::min<std::uint64_t>(taken, bytes.size())), true, found);
    format.settle(found);

    std::vector<runtime::ReportLine> lines;
    runtime::SourceChoice choice;
    for (const runtime::Values& reading : found.readings) choice.add(reading, "", lines);
    choice.finish(lines);
    runtime::Pace pace;
    for (Time now = 0; const runtime::Count& count : found.counts) {
        pace.add(count, ++now);
        if (auto steps = pace.take(false)) lines.push_back(std::move(*steps));
    }
    for (const runtime::ReportLine& line : lines) {
        require(line.step >= 0, "a value has no step");
        require(std::isfinite(line.seconds.value_or(1)) && line.seconds.value_or(1) >= 0,
                "a step's time is no time");
        for (const runtime::Metric& metric : line.metrics) {
            require(!metric.name.empty() && metric.name == on_one_line(metric.name) &&
                        !record::is_bookkeeping(metric.name),
                    "a metric's name cannot be shown");
        }
    }
}

void output(std::string_view bytes) {
    read_in_parts(*runtime::text_format(record::MetricSource::output, {}), bytes);
}

void metric_file(std::string_view bytes) {
    read_in_parts(*runtime::csv_format(), bytes);
    read_in_parts(*runtime::json_format(record::MetricSource::json), bytes);
}

/// The bytes are a file, and then each part of them between two "#" is an event with true
/// checksums.
void event_file(std::string_view bytes) {
    read_in_parts(*runtime::tensorboard_format(), bytes);
    std::string file;
    for (const std::string_view event : split(bytes, "#")) file += event_record(event);
    read_in_parts(*runtime::tensorboard_format(), file);
}

void placeholders(std::string_view bytes) {
    if (is_among(runtime::Template::mark, bytes)) return;  // job files are refused one
    const runtime::Template parsed = runtime::Template::parse(bytes);
    const std::string filled =
        parsed.fill([](std::string_view name) { return "{" + std::string(name) + "}"; });
    require(bytes.find("{{") != std::string_view::npos || filled == bytes, "text was lost");
}

template <typename Message>
void decode(std::string_view bytes) {
    is_taken<DecodeError>([&] {
        require(Encoder::encode(Decoder::decode<Message>(bytes)) == bytes, "a message changed");
    });
}

void message(std::string_view bytes) {
    decode<runtime::WorkerCommand>(bytes);
    decode<runtime::WorkerMessage>(bytes);
}

/// The bytes are an entry with a true checksum, and then whatever follows it.
void journal(std::string_view bytes) {
    static const ScratchFolder folder;
    const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    const std::string file = "berthjnl" + Encoder::encode(std::uint32_t{1}) +
                             Encoder::encode(static_cast<std::uint32_t>(bytes.size())) +
                             Encoder::encode(static_cast<std::uint32_t>(checksum)) +
                             std::string(bytes) + std::string(bytes);
    const std::filesystem::path path = write_file(folder.path() / "run.journal", file);
    is_taken<InputError>([&] {
        record::JournalReader reader(path);
        while (reader.read_entry([](const record::Row& /*row*/) {})) {
            require(reader.offset() <= file.size(), "it read past the end");
        }
    });
    is_taken<record::MalformedRow>([&] {
        record::RowDecoder(record::current_schema()).decode(bytes, [](const record::Row& /*row*/) {
        });
    });
}

/// The first line is the JSON, and any rest is binary tensors.
void request(std::string_view bytes) {
    constexpr std::size_t most_bytes = 1U << 16U;
    wire::Payload payload{std::string(bytes)};
    if (is_among('\n', bytes)) payload.json_bytes = bytes.find('\n') + 1;
    is_taken<wire::ProtocolError>(
        [&] { std::ignore = wire::Metadata::read(bytes).signature.sample(1); });
    is_taken<wire::ProtocolError>([&] { std::ignore = wire::read_response(payload, most_bytes); });
    wire::InferRequest read;
    if (!is_taken<wire::ProtocolError>([&] { read = wire::read_request(payload, most_bytes); })) {
        return;
    }
    const wire::InferRequest again = wire::read_request(write_request(read, true), most_bytes);
    require(std::ranges::equal(again.inputs, read.inputs, {}, &wire::Tensor::bytes,
                               &wire::Tensor::bytes),
            "a tensor changed");
    require(again.parameters.size() == read.parameters.size(), "a parameter was lost");
    is_taken<wire::ProtocolError>(
        [&] { std::ignore = write_response("m", "v", read, {read.inputs, read.parameters}); });
}

constexpr auto targets = std::to_array<FuzzTarget>({{"table", table},
                                                    {"pairs", pairs},
                                                    {"llm-trace", llm_trace},
                                                    {"report-line", report_line},
                                                    {"output", output},
                                                    {"metric-file", metric_file},
                                                    {"event-file", event_file},
                                                    {"placeholders", placeholders},
                                                    {"message", message},
                                                    {"journal", journal},
                                                    {"request", request},
                                                    {"openai-request", openai_request},
                                                    {"openai-events", openai_events},
                                                    {"batch-file", batch_file}});

}  // namespace

std::span<const FuzzTarget> fuzz_targets() {
    return targets;
}

}  // namespace berth::testing
