// A metric's learning curves: one line for each job.

const CURVE_TONES = ["blue", "orange", "green", "vermilion", "purple", "sky"];
const CURVE_HEIGHT = 190;

/** Values that span so many times their least get a logarithmic axis. */
const LEAST_LOGARITHMIC_SPAN = 200;

/**
 * A few values of a job that diverged must not flatten the rest, so those stand at the edge.
 * @param {number[]} sorted
 * @returns {Range}
 */
function bulkOf(sorted) {
    const [low, high] = [0.1, 0.9].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
    const reach = 5 * (high - low) || Infinity;
    return [sorted.find((y) => y >= low - reach), sorted.findLast((y) => y <= high + reach)];
}

/**
 * @param {Plot} plot
 * @param {number[]} values  all known
 * @returns {(value: number) => number}
 */
function curveValueAxis(plot, values) {
    const sorted = values.sort((a, b) => a - b);
    const [least, most] = [sorted[0], sorted.at(-1)];
    if (least <= 0 || most / least < LEAST_LOGARITHMIC_SPAN) {
        const axis = roundAxis(bulkOf(sorted));
        const y = plot.valueAxis(axis, "");
        return (value) => y(clamp(value, ...axis.range));
    }
    const [low, high] = bulkOf(sorted.map(Math.log10));
    const step = Math.max(1, Math.ceil((high - low) / 6));
    const range = [Math.floor(low / step) * step, (Math.floor(high / step) + 1) * step];
    const label = (power) => (Math.abs(power) > 4 ? `1e${power}` : rounded(10 ** power));
    const ticks = multiplesWithin(range, step).map((power) => [power, label(power)]);
    const y = plot.valueAxis({ range, ticks }, "logarithmic");
    return (value) => y(clamp(Math.log10(value), ...range));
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

    const plot = new Plot(figure, `${metric} as each job went on`, { height: CURVE_HEIGHT, left: 60 });
    const y = curveValueAxis(plot, values);
    const across = [0, largest(lines.flatMap(({ x }) => x), 1)];
    const x = plot.across(across);
    const spacing = roundStep(Math.max(1, across[1] / plot.roomFor(8)));
    const ticks = multiplesWithin(across, spacing).map((at) => [at, whole(at)]);
    plot.bottomAxis(x, ticks, is_by_step ? "Step" : "Values so far");

    const drawn = lines.map((line) => {
        const points = line.y.map((value, i) => (isKnown(value) ? [x(line.x[i]), y(value)] : null));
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
            ["Mean of", line.values_per_point > 1 && `up to ${whole(line.values_per_point)} values`],
            ...(line.of.labels.length === 1 ? line.of.differences : []),
        ];
        return { title: line.of.label, facts, outline: outline + dot(points[index], 4) };
    });
    fill(figure, [title, plot.node]);
}
