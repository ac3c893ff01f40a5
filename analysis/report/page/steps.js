// One job's step times, rank by rank and as the job went on.

const MOST_JOBS_OFFERED = 200;
const STEP_PLOT_HEIGHT = 170;

/**
 * @param {Plot} plot
 * @param {string} measure
 * @param {number} most  seconds
 * @returns {Scale}
 */
function stepAxis(plot, measure, most) {
    const axis = axisFromZero(most * 1.12, UNITS.seconds); // room for the straggler's name
    return plot.valueAxis(axis, `${measure[0].toUpperCase()}${measure.slice(1)} (${axis.unit})`);
}

/** @param {Rank} rank @param {string} measure @returns {Tip} */
function describeRank(rank, measure) {
    const [p5, p25, p50, p75, p95] = rank.times.map(duration);
    return {
        title: rankName(rank),
        facts: [
            [`Median ${measure}`, p50],
            ["25th to 75th percentile", `${p25} to ${p75}`],
            ["5th to 95th", `${p5} to ${p95}`],
            ["Median whole step", rank.seconds && duration(medianOf(rank.seconds))],
            ["Steps", whole(rank.count)],
        ],
    };
}

/**
 * A bar for each rank's median, with its spread.
 * @param {HTMLElement} figure
 * @param {Pace} pace
 */
function drawSpread(figure, pace) {
    const { ranks, straggler, measure } = pace;
    const plot = new Plot(figure, `Each rank's ${measure}`, { height: STEP_PLOT_HEIGHT });
    const waits = measure === "compute time" ? ranks.filter(({ seconds }) => seconds) : [];
    const highs = [...ranks.map(({ times }) => times[4]), ...waits.map((r) => medianOf(r.seconds))];
    const y = stepAxis(plot, "step time", largest(highs));
    const x = plot.across([0, ranks.length]);
    const half = clamp((x(1) - x(0)) * 0.35, 0.5, 24);

    const outlines = { wait: "", others: "", straggler: "", whisker: "", quartiles: "" };
    ranks.forEach((rank, index) => {
        const middle = x(index + 0.5);
        const reach = rank === straggler ? Math.max(half, 1.5) : half;
        const across = [middle - reach, middle + reach];
        const [p5, p25, p50, p75, p95] = rank.times.map(y);
        outlines[rank === straggler ? "straggler" : "others"] += rectangle(across, [p50, y(0)]);
        if (waits.length > 0 && rank.seconds) {
            outlines.wait += rectangle(across, [y(medianOf(rank.seconds)), p50]);
        }
        if (half < 3) return; // so many whiskers would bury the bars
        outlines.whisker += `M${middle},${p5}V${p95}`;
        outlines.quartiles += rectangle([middle - 1.5, middle + 1.5], [p75, p25]);
    });
    plot.path(outlines.wait, "area grey faint");
    plot.path(outlines.others, "area sky");
    plot.path(outlines.straggler, "area vermilion");
    plot.path(outlines.whisker, "line thin ink");
    plot.path(outlines.quartiles, "area ink");
    const nameOf = (index) => String(ranks[index].rank);
    plot.bottomAxis(x, bandTicks([0, ranks.length], plot.roomFor(3), nameOf), "Rank");
    if (straggler) {
        const above = [x(ranks.indexOf(straggler) + 0.5), y(largest(highs)) - 10];
        plot.callout(shortened(rankName(straggler), 36), above);
    }

    plot.onHover(([atX]) => {
        const index = Math.floor(x.invert(atX));
        const outline = rectangle([x(index), x(index + 1)], [plot.top, plot.bottom]);
        return { ...describeRank(ranks[index], measure), outline };
    });
    const key = [
        [`median ${measure}`, "sky"],
        outlines.wait && ["rest of the step", "grey"],
        outlines.whisker && ["5th to 95th percentile", "ink", "│"],
    ];
    fill(figure, [legend(key.filter(Boolean)), plot.node]);
}

/**
 * A line for each rank, to show when it was slow.
 * @param {HTMLElement} figure
 * @param {Pace} pace
 */
function drawTrend(figure, pace) {
    const ranks = pace.ranks.filter(({ trend }) => trend.filter(isKnown).length > 1);
    if (ranks.length === 0) {
        return fill(figure, [note("A trend is kept for the most uneven and the largest jobs.")]);
    }
    const plot = new Plot(figure, `Each rank's ${pace.measure} as the job went on`, {
        height: STEP_PLOT_HEIGHT,
    });
    const y = stepAxis(plot, pace.measure, largest(ranks.flatMap(({ trend }) => trend)));
    const steps = [0, largest(ranks.map(({ count }) => count))];
    const x = plot.across(steps);
    const spacing = roundStep(Math.max(1, steps[1] / plot.roomFor(8)));
    const ticks = multiplesWithin(steps, spacing).map((step) => [step, whole(step)]);
    plot.bottomAxis(x, ticks, "Steps done");

    const lines = ranks.map((rank) => {
        const stride = rank.count / rank.trend.length;
        const means = rank.trend.map((mean, index) => [(index + 0.5) * stride, mean]);
        const known = means.filter(([, mean]) => isKnown(mean));
        return { rank, points: known.map(([step, mean]) => [x(step), y(mean)]) };
    });
    const outlineOf = (isStraggler) =>
        lines
            .filter(({ rank }) => (rank === pace.straggler) === isStraggler)
            .map(({ points }) => polyline(points))
            .join("");
    plot.path(outlineOf(false), "line thin sky");
    plot.path(outlineOf(true), "line vermilion");

    const marks = lines.flatMap((line) => line.points.map((point) => ({ ...line, point })));
    plot.onHover(([atX, atY]) => {
        const distance = ({ point }) => Math.hypot(point[0] - atX, point[1] - atY);
        const { rank, points, point } = marks.reduce((a, b) => (distance(b) < distance(a) ? b : a));
        const facts = [
            ["Around step", whole(x.invert(point[0]))],
            [`Mean ${pace.measure}`, duration(y.invert(point[1]))],
        ];
        return { title: rankName(rank), facts, outline: polyline(points) };
    });
    const key = pace.straggler
        ? [
              [rankName(pace.straggler), "vermilion", "━"],
              ["each other rank", "sky", "─"],
          ]
        : [["each rank", "sky", "─"]];
    fill(figure, [legend(key), plot.node]);
}

class StepSection {
    /**
     * Opens on the most uneven job.
     * @param {Pace[]} paces
     */
    constructor(paces) {
        this.paces = paces;
        this.choice = byId("step-choice");
        const options = paces.slice(0, MOST_JOBS_OFFERED).map((_, index) => this.option(index));
        fill(this.choice, options);
        this.choice.addEventListener("change", () => this.draw());
        byId("step-picker").hidden = paces.length === 0;
    }

    /** @param {number} index  into the paces */
    option(index) {
        const { job, ratio } = this.paces[index];
        return new Option(`${shortened(job.label, 60)} (${ratio.toFixed(2)}×)`, index);
    }

    /** @param {Job} job */
    has(job) {
        return this.paces.some((pace) => pace.job === job);
    }

    /** @param {Job} job */
    show(job) {
        const index = this.paces.findIndex((pace) => pace.job === job);
        const isOffered = [...this.choice.options].some(({ value }) => Number(value) === index);
        if (!isOffered) this.choice.append(this.option(index));
        this.choice.value = index;
        this.draw();
        byId("steps").scrollIntoView();
    }

    draw() {
        const pace = this.paces[this.choice.value];
        byId("step-verdict").textContent = pace
            ? paceVerdict(pace)
            : "No job reported step times, or showed them in a progress bar or a log.";
        if (!pace) return;
        drawSpread(byId("step-spread"), pace);
        drawTrend(byId("step-trend"), pace);
    }
}
