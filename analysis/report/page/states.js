// How each state looks. Each has a symbol too, for a reader or a printer without colour.

/** @typedef {{tone: string, symbol: string, isHatched?: boolean}} Look */

/** @type {Map<string, Look>} */
const STATE_LOOKS = new Map([
    ["succeeded", { tone: "blue", symbol: "✓" }],
    ["finished", { tone: "blue", symbol: "✓" }],
    ["running", { tone: "sky", symbol: "▸" }],
    ["failed", { tone: "vermilion", symbol: "✕", isHatched: true }],
    ["cancelled", { tone: "orange", symbol: "⊘" }],
    ["stopped", { tone: "orange", symbol: "⊘" }],
    ["interrupted", { tone: "purple", symbol: "‖" }],
    ["queued", { tone: "grey", symbol: "○" }],
    ["skipped", { tone: "grey", symbol: "–" }],
]);

/** @param {string} state @returns {Look} */
function lookOf(state) {
    return STATE_LOOKS.get(state) ?? { tone: "grey", symbol: "•" };
}

/** @param {string} state */
function stateLabel(state) {
    const { tone, symbol } = lookOf(state);
    return html("span", {}, swatch(tone, symbol), state);
}

/**
 * @param {Array<{state: string}>} items
 * @param {Record<string, number>} besides  further counts
 * @returns {Array<[state: string, count: number]>} in the order above
 */
function countStates(items, besides = {}) {
    const counts = new Map([...STATE_LOOKS.keys()].map((state) => [state, besides[state] ?? 0]));
    for (const { state } of items) counts.set(state, (counts.get(state) ?? 0) + 1);
    return [...counts].filter(([, count]) => count > 0);
}
