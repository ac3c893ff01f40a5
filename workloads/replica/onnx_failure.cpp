#include "workloads/replica/onnx_failure.hpp"

#include <regex>

namespace berth::workloads {
namespace {

/// The runtime has two codes for most failures of an operator, whatever their cause. A model that
/// has been profiled fails by its inputs, unless memory or the GPU has let it down.
bool is_the_inputs_fault(OrtErrorCode code, const std::string& message) {
    static const std::regex of_the_machine(
        "(CUDA|CUDNN|CUBLAS) (failure|error)|allocate|bad_alloc");
    if (code != ORT_FAIL && code != ORT_RUNTIME_EXCEPTION) return code == ORT_INVALID_ARGUMENT;
    return !std::regex_search(message, of_the_machine);
}

/// The runtime names the place in its own source that found the fault, which means nothing to a
/// client. A file and a line are followed by a function's name, or by its whole declaration.
std::string without_source(const std::string& message) {
    static const std::string line = R"(\S+\.(cc|cpp|cu|h|hpp):\d+ )";
    static const std::string declaration =
        R"([^(]*::[^ (]*(\(\))?\(.*?\)( const)?( \[with .*?\])? )";
    static const std::regex source(line + "(" + declaration + R"(|\w+ )?|file=\S+|\s+$)");
    return std::regex_replace(message, source, "");
}

}  // namespace

wire::ProtocolError failure_of_a_call(OrtErrorCode code, std::string_view message) {
    // The message may quote an input, and std::regex recurses on each letter.
    constexpr std::size_t longest = 2000;
    const std::string start(message.substr(0, longest));
    return wire::ProtocolError(without_source(start), is_the_inputs_fault(code, start)
                                                          ? wire::Status::bad_request
                                                          : wire::Status::failed);
}

}  // namespace berth::workloads
