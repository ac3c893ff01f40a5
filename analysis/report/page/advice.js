// How the run could have cost less.

/** @param {Report} report */
function showAdvice({ advice }) {
    const item = ({ run, finding, lines, outcome }) =>
        html(
            "li",
            {},
            html("p", {}, run && html("span", { class: "quiet" }, `${run}: `), `${finding}:`),
            html("code", {}, lines.join("\n")),
            html("p", { class: "saving" }, outcome),
        );
    fill(byId("advice-list"), advice.map(item));
    byId("advice").hidden = advice.length === 0;
}
