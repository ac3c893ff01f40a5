#include <algorithm>

#include <fmt/format.h>

#include "analysis/text/json.hpp"
#include "analysis/text/text_table.hpp"
#include "base/text.hpp"
#include "launcher/commands/command_line.hpp"
#include "launcher/doctor/examine.hpp"
#include "launcher/terminal/console.hpp"

namespace berth::launcher {
namespace {

Syntax doctor_syntax() {
    return {"doctor",
            "",
            "Says which MPI, devices, meters and optional parts berth finds on this machine, and "
            "what to do\n"
            "about each that is missing. The status is 1 only if berth cannot work here.",
            {format_option},
            "srun --gpus 1 berth doctor"};
}

std::string as_text(const std::vector<Finding>& findings,
                    const std::vector<std::string>& warnings) {
    analysis::TextTable table({"ok", "berth", BERTH_VERSION});
    for (const auto& [part, found, remedy, is_essential] : findings) {
        const char* const lack = is_essential ? "BROKEN" : "lacks";
        table.add({remedy.empty() ? "ok" : lack, part, found});
        if (!remedy.empty()) table.add({"", "", "-> " + remedy});
    }
    std::string text = table.render();
    for (const std::string& warning : warnings) {
        text += fmt::format("\nwarning: {}\n", on_one_line(warning));
    }
    return text;
}

std::string as_json(const std::vector<Finding>& findings,
                    const std::vector<std::string>& warnings) {
    analysis::Json fields{{"version", BERTH_VERSION}, {"warnings", warnings}};
    for (const auto& [part, found, remedy, is_essential] : findings) {
        fields["parts"][part] = {
            {"is_ok", remedy.empty()},
            {"found", found},
            {"remedy", remedy.empty() ? analysis::Json() : analysis::Json(remedy)}};
    }
    return analysis::json_text(fields);
}

}  // namespace

ExitStatus doctor_command(const Arguments& arguments) {
    const CommandLine line(doctor_syntax(), arguments);
    line.require_no_operands();
    const Format format = line.format();
    const Environment environment = current_environment();
    std::vector<Finding> findings = examine_software(environment);
    const HardwareFindings hardware = examine_hardware(environment);
    findings.insert(findings.end(), hardware.findings.begin(), hardware.findings.end());
    print_result(format == Format::json ? as_json(findings, hardware.warnings)
                                        : as_text(findings, hardware.warnings));
    const auto is_fatal = [](const Finding& finding) {
        return finding.is_essential && !finding.remedy.empty();
    };
    return std::ranges::any_of(findings, is_fatal) ? ExitStatus::failed : ExitStatus::done;
}

}  // namespace berth::launcher
