#include <map>

#include "workloads/client/errors.hpp"
#include "workloads/programs/options.hpp"
#include "workloads/programs/programs.hpp"

namespace berth::workloads {
namespace {

int dispatch(const Arguments& words) {
    const std::map<std::string, int (*)(const Arguments&)> programs{{"train", train},
                                                                    {"infer", infer},
                                                                    {"collectives", collectives},
                                                                    {"probe", probe},
                                                                    {"replica", replica}};
    if (words == Arguments{"--help"}) {
        throw HelpWanted{
            "The workloads are train, infer, collectives, probe and replica. Each takes --help.\n"};
    }
    const auto program = words.empty() ? programs.end() : programs.find(words.front());
    if (program == programs.end()) {
        throw BadInput("the first argument must be train, infer, collectives, probe or replica");
    }
    return program->second({words.begin() + 1, words.end()});
}

}  // namespace
}  // namespace berth::workloads

int main(int argc, char** argv) {
    return berth::workloads::run_program(berth::workloads::dispatch, {argv + 1, argv + argc});
}
