// What a reviewer needs to check the figures: the paragraph for a paper, and every assumption.

/** @param {Report} report */
function showParagraph({ paragraph }) {
    const quote = fill(byId("paragraph"), [paragraph]);
    const button = byId("copy");
    button.addEventListener("click", async () => {
        getSelection().selectAllChildren(quote);
        try {
            await navigator.clipboard.writeText(paragraph);
            button.textContent = "Copied";
        } catch {
            button.textContent = "Selected: copy it by hand"; // the browser withheld its clipboard
        }
    });
}

/**
 * Each is given once, and names its runs unless it holds for all.
 * @param {Report} report
 */
function showAssumptions({ runs }) {
    /** @type {Map<string, Map<string, Set<Run>>>} by subject, and then by text */
    const subjects = new Map();
    for (const run of runs) {
        for (const { subject, text } of run.assumptions) {
            const texts = subjects.get(subject) ?? new Map();
            subjects.set(subject, texts.set(text, (texts.get(text) ?? new Set()).add(run)));
        }
    }
    const entry = ([text, holders]) => {
        const names = [...holders].map(({ run }) => run).join(", ");
        const scope = holders.size < runs.length && html("span", { class: "quiet" }, ` (${names})`);
        return html("dd", {}, text, scope);
    };
    const group = ([subject, texts]) => [html("dt", {}, subject), ...[...texts].map(entry)];
    fill(byId("assumptions"), [...subjects].flatMap(group));
}
