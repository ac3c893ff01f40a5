// Each row is written as soon as it is made, on a line of its own, since there may be 100,000.
#include "analysis/results/formats.hpp"
#include "analysis/text/json.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

std::string json_line(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Keeps the list's memory.
void set_list(Json& list, const std::vector<std::string>& texts) {
    if (list.is_null()) list = Json::array();
    list.clear();
    for (const std::string& text : texts) list.push_back(text);
}

/// `fields` is one object for all the rows, so that its keys and lists are made only once.
void set_row_fields(const ResultRow& row, const ResultsQuery& query, Json& fields) {
    Json& parameters = fields["parameters"];
    parameters.clear();
    for (const auto& [name, text] : row.group.parameters) parameters[name] = typed_value(text);
    fields["n"] = row.n;
    fields["mean"] = row.mean;
    fields["sd"] = row.sd;
    fields["energy_kwh"] = row.energy_kwh;
    fields["energy_source"] = name_of(row.energy_source);
    fields["name"] = row.name();
    set_list(fields["runs"], row.runs());
    set_list(fields["code"], row.code);
    fields["unfinished"] = row.unfinished;
    fields["left_out"] = row.left_out;
    fields["so_far"] = row.so_far;
    for (std::size_t i = 0; i < query.shown.size(); ++i) {
        fields["metrics"][query.shown[i]] = row.shown[i];
    }
}

void add_rows(const std::vector<ResultRow>& rows, const ResultsQuery& query, std::string& text) {
    Json fields{{"parameters", Json::object()}};
    text += '[';
    for (const ResultRow& row : rows) {
        set_row_fields(row, query, fields);
        text += &row == rows.data() ? "\n    " : ",\n    ";
        text += json_line(fields);
    }
    text += rows.empty() ? "]" : "\n  ]";
}

}  // namespace

std::string json_results(const Results& results) {
    const ResultsQuery& query = results.query;
    const std::string_view taken =
        results.is_decided_by_study ? "study" : name_of(query.taken.value_or(ValueTaken::last));
    const Json head{{"metric", query.goal ? Json(query.goal->metric) : Json()},
                    {"maximizes", query.goal ? Json(query.goal->maximizes) : Json()},
                    {"result", taken},
                    {"over", query.over},
                    {"notes", results.notes}};
    std::string text = "{\n";
    for (const auto& [name, value] : head.items()) {
        text += "  " + json_line(name) + ": " + json_line(value) + ",\n";
    }
    text += "  \"rows\": ";
    add_rows(results.rows, query, text);
    text += ",\n  \"unranked\": ";
    add_rows(results.unranked, query, text);
    text += "\n}\n";
    return text;
}

}  // namespace berth::analysis
