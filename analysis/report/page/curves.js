// A metric's learning curves: one line for each job.

const CURVE_TONES = ["blue", "orange", "green", "vermilion", "purple", "sky"];
const CURVE_HEIGHT = 190;

/** Values that reach so many times their least get a logarithmic axis. */
const LEAST_LOGARITHMIC_SPAN = 100;

/** @param {number[]} sorted @param {number} share */
function quantileOf(sorted, share) {
    return sorted[Math.round(share * (sorted.length - 1))];
}

/**
 * A few values of a job that diverged must not flatten the rest, so its line leaves the chart.
 * @param {number[]} sorted
 * @returns {Range}
 */
function bulkOf(sorted) {
    const [low, high] = [quantileOf(sorted, 0.1), quantileOf(sorted, 0.9)];
    const reach = 3 * (high - low) || Infinity;
    return [sorted.find((y) => y >= low - reach), sorted.findLast((y) => y <= high + reach)];
}

/**
 * @param {Plot} plot
 * @param {number[]} values  all known
 * @returns {(value: number) => number}
 */
function curveValueAxis(plot, values) {
    const sorted = values.sort((a, b) => a - b);
    if (sorted[0] <= 0 || quantileOf(sorted, 0.9) / sorted[0] < LEAST_LOGARITHMIC_SPAN) {
        return plot.valueAxis(roundAxis(bulkOf(sorted)), "");
    }
    const [low, high] = bulkOf(sorted.map(Math.log10));
    const step = Math.max(1, Math.ceil((high - low) / 6));
    const range = [Math.floor(low / step) * step, (Math.floor(high / step) + 1) * step];
    const label = (power) => (Math.abs(power) > 4 ? `1e${power}` : rounded(10 ** power));
    const ticks = multiplesWithin(range, step).map((power) => [power, label(power)]);
    const y = plot.valueAxis({ range, ticks }, "logarithmic");
    return (value) => y(Math.log10(value));
}

/**
 * A line runs to the chart's edge, and is not drawn for as long as it stays beyond.
 * @param {Plot} plot
 * @param {Array<Point | null>} points
 */
function withinChart({ top, bottom }, points) {
    const isInside = (point) => point && point[1] >= top && point[1] <= bottom;
    return points.map((point, i) =>
        point && [points[i - 1], point, points[i + 1]].some(isInside)
            ? [point[0], clamp(point[1], top - 6, bottom)]
            : null,
    );
}

/**
 * The line breaks where a value is unknown, and a point by itself is a dot.
 * @param {Array<Point | null>} points
 */
function brokenLine(points) {
    const piece = (point, index) => {
        if (!point) return "";
        const [x, y] = point.map((pixel) => pixel.toFixed(1));
        if (points[index - 1]) return `L${x},${y}`;
        return points[index + 1] ? `M${x},${y}` : dot(point, 1.5);
    };
    return points.map(piece).join("");
}

/**
 * @param {HTMLElement} figure
 * @param {CurveChart} chart
 * @param {Array<CurveLine & {of: Job}>} lines  those to draw
 * @param {Map<Job, string>} tones  of the jobs that stand out
 */
function drawCurves(figure, { metric, is_by_step }, lines, tones) {
    const title = html("h3", {}, metric);
    const values = lines.flatMap(({ y }) => y).filter(isKnown);
    if (values.length === 0) return fill(figure, [title, note("None of these jobs has a curve.")]);

    const size = { height: CURVE_HEIGHT, left: 60 };
    const plot = new Plot(figure, `${metric} as each job went on`, size);
    const y = curveValueAxis(plot, values);
    const across = [0, largest(lines.flatMap(({ x }) => x), 1)];
    const x = plot.across(across);
    const spacing = roundStep(Math.max(1, across[1] / plot.roomFor(8)));
    const ticks = multiplesWithin(across, spacing).map((at) => [at, whole(at)]);
    plot.bottomAxis(x, ticks, is_by_step ? "Step" : "Values so far");

    const drawn = lines.map((line) => {
        const all = line.y.map((value, i) => (isKnown(value) ? [x(line.x[i]), y(value)] : null));
        const points = withinChart(plot, all);
        return { line, points, outline: brokenLine(points) };
    });
    const others = drawn.filter(({ line }) => !tones.has(line.of));
    plot.path(others.map(({ outline }) => outline).join(""), "line thin grey faint");
    for (const [job, tone] of [...tones].reverse()) {
        const own = drawn.find(({ line }) => line.of === job);
        if (own) plot.path(own.outline, `line ${tone}`);
    }

    plot.onHover(([atX, atY]) => {
        let nearest = { distance: Infinity };
        for (const each of drawn) {
            each.points.forEach((point, index) => {
                const distance = point ? Math.hypot(point[0] - atX, point[1] - atY) : Infinity;
                if (distance < nearest.distance) nearest = { ...each, index, distance };
            });
        }
        const { line, index, points, outline } = nearest;
        const facts = [
            [is_by_step ? "Step" : "Value number", whole(line.x[index])],
            [metric, metricValue(line.y[index])],
            ["Values in a point", line.values_per_point > 1 && whole(line.values_per_point)],
            ...(line.of.isNamedByValues ? [] : line.of.differences),
        ];
        return { title: line.of.label, facts, outline: outline + dot(points[index], 4) };
    });
    fill(figure, [title, plot.node]);
}
