#include "launcher/output/console.hpp"

#include <cstdio>

#include <fmt/format.h>

#include "runtime/base/errors.hpp"

namespace berth {
namespace {

bool write_to(std::FILE* stream, std::string_view text) {
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
           std::fflush(stream) == 0;
}

}  // namespace

void print_result(std::string_view text) {
    if (!write_to(stdout, text) && errno != EPIPE) throw_errno("cannot write to standard output");
}

void print_status(std::string_view text) {
    write_to(stderr, text);
}

void print_warning(std::string_view message) {
    print_status(fmt::format("berth: warning: {}\n", message));
}

}  // namespace berth
