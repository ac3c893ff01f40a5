// How slow each slot is, for each class of work.

const NOTABLE_SCORE = 1.05;

/** Each class has a shape as well as a colour. `outline` draws it around the pen, at radius r. */
const SCORE_MARKERS = [
    { tone: "blue", symbol: "●", outline: (r) => `m${-r},0a${r},${r} 0 1 0 0,-0.01z` },
    { tone: "orange", symbol: "▲", outline: (r) => `m0,${-r}l${r},${2 * r}h${-2 * r}z` },
    { tone: "green", symbol: "■", outline: (r) => `m${-r},${-r}h${2 * r}v${2 * r}h${-2 * r}z` },
    { tone: "purple", symbol: "▼", outline: (r) => `m0,${r}l${r},${-2 * r}h${-2 * r}z` },
    { tone: "sky", symbol: "▶", outline: (r) => `m${r},0l${-2 * r},${r}v${-2 * r}z` },
];

/** @typedef {{row: number, jobClass: string, score: number}} Score */

/** @param {Slot[]} slots @returns {Score[]} from the slowest */
function scoresOf(slots) {
    return slots
        .flatMap((slot, row) =>
            Object.entries(slot.scores).map(([jobClass, score]) => ({ row, jobClass, score })),
        )
        .filter(({ score }) => isKnown(score))
        .sort((a, b) => b.score - a.score);
}

/**
 * It takes in 1, and is never so narrow that noise looks like news.
 * @param {Score[]} scores
 */
function scoreAxis(scores) {
    const low = Math.min(scores.at(-1).score, 0.95);
    const most = Math.max(scores[0].score, 1.1);
    const high = most + (most - low) * 0.15; // room for the slowest slot's name
    const step = roundStep((high - low) / 6);
    const range = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
    return { range, ticks: multiplesWithin(range, step).map((value) => [value, rounded(value)]) };
}

/** @param {Slot[]} slots @param {Score[]} scores */
function scoreVerdict(slots, scores) {
    if (scores.length === 0) return "No slot has a score.";
    if (scores.every(({ score }) => score === 1)) {
        return "Every score is 1: the slots were taken as equal, or there is only one.";
    }
    const { row, jobClass, score } = scores[0];
    return (
        `The slowest slot is ${slotName(slots[row])} (${slots[row].device}), which takes ` +
        `${score.toFixed(2)} times as long as the median slot over ${jobClass} work.`
    );
}

/**
 * @param {HTMLElement} figure
 * @param {HTMLElement} verdict
 * @param {Slot[]} slots
 */
function drawScores(figure, verdict, slots) {
    const scores = scoresOf(slots);
    verdict.textContent = scoreVerdict(slots, scores);
    if (scores.every(({ score }) => score === 1)) return fill(figure, []);

    const plot = new Plot(figure, "Each slot's score for each class of work", { height: 150 });
    const y = plot.valueAxis(scoreAxis(scores), "Time ÷ median slot's");
    const rows = [0, slots.length];
    const x = plot.across(rows);
    const names = slots.map((slot) => shortened(slotName(slot), 16));
    const room = plot.roomFor(largest(names.map((name) => name.length)));
    const ticks = bandTicks(rows, room, (row) => names[row]);
    plot.bottomAxis(x, ticks, "Slot");
    plot.path(plot.level(y(1)), "line thin dashed ink");

    const classes = [...new Set(scores.map(({ jobClass }) => jobClass))].sort();
    const pitch = Math.min((x(1) - x(0)) / (classes.length + 1), 11);
    const key = classes.map((jobClass, index) => {
        const { tone, symbol, outline } = SCORE_MARKERS[index % SCORE_MARKERS.length];
        const shift = (index - (classes.length - 1) / 2) * pitch;
        const marks = scores
            .filter((each) => each.jobClass === jobClass)
            .map(({ row, score }) => `M${x(row + 0.5) + shift},${y(score)}`)
            .map((move) => move + outline(clamp(pitch / 2, 1.8, 4)));
        plot.path(marks.join(""), `area ${tone}`);
        return [jobClass, tone, symbol];
    });
    const [slowest] = scores;
    if (slowest.score >= NOTABLE_SCORE) {
        plot.callout(names[slowest.row], [x(slowest.row + 0.5), y(slowest.score) - 13]);
    }

    plot.onHover(([atX]) => {
        const row = Math.floor(x.invert(atX));
        const slot = slots[row];
        return {
            title: `${slotName(slot)} (${slot.device})`,
            facts: classes.map((name) => [name, slot.scores[name]?.toFixed(3) ?? UNKNOWN]),
            outline: rectangle([x(row), x(row + 1)], [plot.top, plot.bottom]),
        };
    });
    fill(figure, [legend([...key, ["median slot; higher is slower", "ink", "╌"]]), plot.node]);
}
