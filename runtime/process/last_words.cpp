#include "runtime/process/last_words.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "record/folder/run_folder.hpp"

namespace berth::runtime {
namespace {

std::string end_of(const std::string& path, std::uint64_t most_bytes) {
    const Descriptor file = Descriptor::try_open(path, O_RDONLY);
    return file.read_at(file.size() - std::min(file.size(), most_bytes), most_bytes);
}

std::string last_lines(std::string_view output) {
    constexpr std::size_t most_bytes = 1000;
    constexpr std::size_t most_lines = 5;
    const auto lines =
        split(output.substr(output.size() - std::min(output.size(), most_bytes)), "\r\n");
    std::string tail;
    for (std::size_t i = lines.size() - std::min(lines.size(), most_lines); i < lines.size(); ++i) {
        tail.append(tail.empty() ? "" : "\n").append(lines[i]);
    }
    return printable(tail);
}

/// The ending of the log that is most likely to explain a failure, or "" if both are empty.
const char* log_to_read(const std::string& stem) {
    for (const char* ending : {record::log_ending::errors, record::log_ending::output}) {
        struct stat log{};
        if (stat((stem + ending).c_str(), &log) == 0 && log.st_size > 0) return ending;
    }
    return "";
}

}  // namespace

bool tells_of_no_memory(std::string_view output) {
    static const auto signs = split(
        // PyTorch, CUDA, HIP and Python.
        "out of memory|out_of_memory|outofmemory|memoryerror|cudaerrormemoryallocation|"
        // TensorFlow and JAX.
        "resource_exhausted|resourceexhausted|oom when allocating|"
        // cuBLAS and cuDNN, whose handles are what fails first on a GPU that is full.
        "_status_alloc_failed|_allocation_failed|cublas_status_not_initialized|"
        "cudnn_status_not_initialized|"
        // C++, the C library, and PyTorch when the kernel has killed a data loader.
        "bad_alloc|cannot allocate memory|can't allocate memory|is killed by signal: killed",
        "|");
    // XLA's allocator also reports the attempts that it gets over.
    static const auto harmless = split("not a failure|failed to determine best", "|");
    const std::string text = lower_case(output);
    return std::ranges::any_of(split(text, "\r\n"), [](std::string_view line) {
        const auto is_in_line = [&](std::string_view words) {
            return line.find(words) != std::string_view::npos;
        };
        return std::ranges::any_of(signs, is_in_line) && std::ranges::none_of(harmless, is_in_line);
    });
}

void read_last_words(const Launch& launch, ProcessExit& exit) {
    // Stack frames, a list of buffers or a launcher's summary may follow the error itself.
    constexpr std::uint64_t bytes_of_errors = 32'000;
    constexpr std::uint64_t bytes_of_output = 4'000;
    const bool is_merged = launch.attachment && launch.attachment->merges_errors();
    const std::string output = launch.log_stem + record::log_ending::output;
    const std::string errors =
        end_of(is_merged ? output : launch.log_stem + record::log_ending::errors, bytes_of_errors);
    exit.last_errors = last_lines(errors);
    exit.log_ending = log_to_read(launch.log_stem);
    // The kernel's killer leaves no words, and a shell passes its signal on as a code.
    exit.was_out_of_memory =
        !exit.was_stopped &&
        (exit.code == exit_after_signal + SIGKILL || tells_of_no_memory(errors) ||
         tells_of_no_memory(end_of(output, bytes_of_output)));
}

}  // namespace berth::runtime
