#include "workloads/model/checkpoint.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>

#include <fmt/format.h>
#include <zlib.h>

#include "workloads/client/errors.hpp"

namespace berth::workloads {
namespace {

constexpr std::string_view magic = "berthmlp";
constexpr std::uint64_t format_version = 1;
constexpr std::uint64_t widest_layer = 1U << 24U;

static_assert(sizeof(std::size_t) == sizeof(std::uint64_t));

std::uint32_t checksum(std::string_view bytes) {
    return static_cast<std::uint32_t>(
        crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

template <typename Number>
void put(std::string& bytes, const std::vector<Number>& numbers) {
    bytes.append(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number));
}

class Cursor {
public:
    Cursor(std::string_view bytes, const std::filesystem::path& source)
        : rest_(bytes), source_(&source) {}

    template <typename Number>
    std::vector<Number> take(std::size_t count) {
        if (count == 0 || count > rest_.size() / sizeof(Number)) reject_as_damaged();
        std::vector<Number> numbers(count);
        std::memcpy(numbers.data(), rest_.data(), count * sizeof(Number));
        rest_.remove_prefix(count * sizeof(Number));
        return numbers;
    }

    std::uint64_t take_count() { return take<std::uint64_t>(1).front(); }

    [[noreturn]] void reject_as_damaged() const {
        throw BadInput(
            fmt::format("{}: is cut short or damaged; copy it again, or remove it and train afresh",
                        source_->string()));
    }

private:
    std::string_view rest_;
    const std::filesystem::path* source_;
};

}  // namespace

std::string Checkpoint::encode() const {
    std::string bytes(magic);
    put<std::uint64_t>(bytes, {format_version, steps, batch, seed});
    put<double>(bytes, {accuracy});
    put<std::uint64_t>(bytes, {widths.size()});
    put(bytes, widths);
    put(bytes, parameters);
    put(bytes, velocity);
    put<std::uint32_t>(bytes, {checksum(bytes)});
    return bytes;
}

Checkpoint Checkpoint::decode(std::string_view bytes, const std::filesystem::path& source) {
    if (!bytes.starts_with(magic)) {
        throw BadInput(
            fmt::format("{}: is not a checkpoint of berth's train workload", source.string()));
    }
    Cursor cursor(bytes.substr(magic.size()), source);
    if (const std::uint64_t version = cursor.take_count(); version != format_version) {
        throw BadInput(
            fmt::format("{}: has format version {}, and this berth reads {}; use a newer berth",
                        source.string(), version, format_version));
    }
    Checkpoint read{.steps = cursor.take_count(),
                    .batch = cursor.take_count(),
                    .seed = cursor.take_count(),
                    .accuracy = cursor.take<double>(1).front()};
    read.widths = cursor.take<std::size_t>(cursor.take_count());
    if (std::ranges::min(read.widths) == 0 || std::ranges::max(read.widths) > widest_layer) {
        cursor.reject_as_damaged();
    }
    read.parameters = cursor.take<float>(parameter_count(read.widths));
    read.velocity = cursor.take<float>(read.parameters.size());
    if (cursor.take<std::uint32_t>(1).front() !=
        checksum(bytes.substr(0, bytes.size() - sizeof(std::uint32_t)))) {
        cursor.reject_as_damaged();
    }
    return read;
}

std::string read_whole_file(const std::filesystem::path& path) {
    std::error_code error;
    const std::uintmax_t size = file_size(path, error);
    std::string bytes(error ? 0 : size, '\0');
    if (error || !std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
        throw BadInput(fmt::format("{}: cannot be read: {}", path.string(),
                                   error ? error.message() : last_system_error()));
    }
    return bytes;
}

std::filesystem::path choose_checkpoint(const std::filesystem::path& given) {
    if (!is_directory(given)) return given;
    std::vector<std::pair<double, std::filesystem::path>> found;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(given)) {
        if (entry.path().filename() != checkpoint_name) continue;
        const double accuracy =
            Checkpoint::decode(read_whole_file(entry.path()), entry.path()).accuracy;
        found.emplace_back(std::isnan(accuracy) ? -1 : accuracy, entry.path());
    }
    if (found.empty()) {
        throw BadInput(fmt::format(
            "{}: holds no {}; name a train job's folder, and that job in this one's after",
            given.string(), checkpoint_name));
    }
    return std::ranges::max(found).second;
}

void replace_file(const std::filesystem::path& path, std::string_view bytes) {
    const std::string draft = path.string() + ".part";
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(draft.c_str(), "wb"),
                                                               std::fclose);
    if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
        std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0) {
        throw std::runtime_error(
            fmt::format("{}: cannot be written: {}", draft, last_system_error()));
    }
    std::filesystem::rename(draft, path);
}

}  // namespace berth::workloads
