// A study: what its spending bought, which trials were worth their cost, and what mattered.

/** @typedef {{job: Job, value: number, cost: number, params: object}} Result  of a finished trial */

const MOST_IMPORTANCES_SHOWN = 12;

/** @param {Range} range @returns {{range: Range, ticks: Ticks}} */
function roundAxis([low, high]) {
    const margin = (high - low) * 0.05 || Math.abs(low) * 0.01 || 1;
    const step = roundStep((high - low + 2 * margin) / 5);
    const bottom = Math.max(low - margin, low >= 0 ? 0 : -Infinity);
    const range = [Math.floor(bottom / step) * step, Math.ceil((high + margin) / step) * step];
    const digits = Math.max(0, -Math.floor(Math.log10(step)));
    const label = (value) => (digits > 5 || step > 1e4 ? value.toExponential(2) : value.toFixed(digits));
    return { range, ticks: multiplesWithin(range, step).map((value) => [value, label(value)]) };
}

/** @param {Point[]} points  a level holds from each until the next */
function staircase(points) {
    return points.map(([x, y], index) => (index ? `H${x}V${y}` : `M${x},${y}`)).join("");
}

/** @param {Point} point @param {number} radius */
function dot([x, y], radius) {
    return `M${x},${y}${SCORE_MARKERS[0].outline(radius)}`;
}

class StudySection {
    /** @param {Report} report  of which it shows the last study */
    constructor(report) {
        const run = report.runs.findLast((each) => each.study);
        byId("study").hidden = !run;
        if (!run) return;
        this.study = run.study;
        this.jobs = report.jobs.filter((job) => job.run === run.run);
        const named = new Map(this.jobs.map((job) => [job.name, job]));
        this.results = this.study.results
            .filter(({ state, job }) => state === "finished" && named.has(job))
            .map((result) => ({ ...result, job: named.get(result.job) }));
        byId("study-title").textContent = report.runs.length > 1 ? `The study in ${run.run}` : "The study";
        byId("study-verdict").textContent = this.verdict();
        this.showImportances();
    }

    verdict() {
        const { best, metric, trials, stopped_because } = this.study;
        const stop = stopped_because ? ` It stopped because ${stopped_because}.` : "";
        if (!best) return `None of its ${counted(trials, "trial")} has finished.${stop}`;
        const values = Object.entries(best.params).map(([name, value]) => `${name} = ${value}`);
        return (
            `Of ${counted(trials, "trial")}, ${whole(this.results.length)} ran to the end. The best is ${best.job}, ` +
            `with ${metric} ${Number(best.value.toPrecision(5))}, at ${values.join(", ")}.${stop}`
        );
    }

    /** Lower is better. @param {Result} result */
    lossOf({ value }) {
        return this.study.maximizes ? -value : value;
    }

    /** Those that beat all before them. @param {Result[]} ordered */
    records(ordered) {
        let best = Infinity;
        return ordered.filter((result) => this.lossOf(result) < best && isKnown((best = this.lossOf(result))));
    }

    /**
     * A few diverged trials must not flatten the rest, so those far out stand at the edge, and the axis says so.
     * @param {Plot} plot @param {Result[]} results
     */
    valueScale(plot, results) {
        const losses = results.map((result) => this.lossOf(result)).sort((a, b) => a - b);
        const reach = Math.max(4 * (losses[Math.floor(losses.length / 2)] - losses[0]), Math.abs(losses[0]));
        const worst = losses.findLast((loss) => reach === 0 || loss <= losses[0] + reach);
        const axis = roundAxis(this.study.maximizes ? [-worst, -losses[0]] : [losses[0], worst]);
        const beyond = results.filter(({ value }) => value !== clamp(value, ...axis.range)).length;
        const y = plot.valueAxis(axis, shortened(this.study.metric, 24) + (beyond ? ` (${beyond} beyond the edge)` : ""));
        return (value) => y(clamp(value, ...axis.range));
    }

    /**
     * @param {string} id
     * @param {{title: string, units: Units, tone: string, line: string}} look
     * @param {(result: Result) => Figure} amountOf
     * @param {number} total  how far the line runs
     */
    drawAgainst(id, { title, units, tone, line }, amountOf, total) {
        const figure = byId(id);
        const shown = this.results.filter((result) => isKnown(amountOf(result))).sort((a, b) => amountOf(a) - amountOf(b));
        if (shown.length === 0) return fill(figure, []);
        const plot = new Plot(figure, `${this.study.metric} against ${title}`, { height: 170, left: 60 });
        const y = this.valueScale(plot, shown);
        const axis = axisFromZero(largest(shown.map(amountOf), total), units);
        const x = plot.across(axis.range);
        plot.bottomAxis(x, axis.ticks, axis.unit ? `${title} (${axis.unit})` : title);
        const pointOf = (result) => [x(amountOf(result)), y(result.value)];
        const records = this.records(shown);
        const end = x(largest(shown.map(amountOf), total));
        plot.path(shown.map((result) => dot(pointOf(result), shown.length > 300 ? 1.5 : 2.5)).join(""), "area grey");
        plot.path(`${staircase(records.map(pointOf))}H${end}`, `line ${tone}`);
        plot.path(records.map((result) => dot(pointOf(result), 3.5)).join(""), `area ${tone}`);
        plot.onHover(([atX, atY]) => {
            const distance = (result) => Math.hypot(pointOf(result)[0] - atX, pointOf(result)[1] - atY);
            const nearest = shown.reduce((a, b) => (distance(b) < distance(a) ? b : a));
            const facts = [[this.study.metric, nearest.value], ...Object.entries(nearest.params)];
            return { title: nearest.job.name, facts: facts.map(([name, value]) => [name, String(value)]), outline: dot(pointOf(nearest), 6) };
        });
        fill(figure, [legend([[line, tone, "━"], ["finished trial", "grey", "●"]]), plot.node]);
    }

    /** What all trials had cost when each ended, a running one's in proportion to its time. */
    spendingIn(field) {
        const started = this.jobs.filter((job) => job.end > job.start);
        const by = (time) => started.reduce((sum, job) => sum + (job[field] ?? NaN) * clamp((time - job.start) / (job.end - job.start), 0, 1), 0);
        const sums = new Map(this.results.map((result) => [result, by(result.job.end)]));
        return [(result) => sums.get(result), by(Infinity)];
    }

    draw() {
        if (!this.study) return;
        const dollarUnits = [[1e-6, "µ$"], [1e-2, "cents"], [1, "$"]];
        const isRented = this.study.cost === "cloud_usd";
        const money = { title: isRented ? "Cloud rent spent" : "Electricity spent", units: dollarUnits, tone: "orange", line: "best so far" };
        const carbon = { title: "CO₂e emitted", units: UNITS.kilograms, tone: "green", line: "best so far" };
        this.money ??= this.spendingIn(isRented ? "cloud_usd_high" : "electricity_usd");
        this.carbon ??= this.spendingIn("co2_kg");
        this.drawAgainst("study-money", money, ...this.money);
        this.drawAgainst("study-carbon", carbon, ...this.carbon);

        const known = { seconds: UNITS.seconds, joules: UNITS.joules, co2: UNITS.kilograms, usd: dollarUnits, cloud_usd: dollarUnits };
        const units = Object.hasOwn(known, this.study.cost) ? known[this.study.cost] : [[1, this.study.cost]];
        const frontier = { title: "A trial's own cost", units, tone: "blue", line: "none is better and cheaper" };
        this.drawAgainst("study-frontier", frontier, ({ cost }) => cost, 0);
    }

    showImportances() {
        const shares = Object.entries(this.study.importances).sort((a, b) => b[1] - a[1]);
        const row = ([name, share]) => {
            const bar = html("span", { class: "bar blue", style: "--bar: 120px" }, html("span", { style: `width: ${(100 * share) / shares[0][1]}%` }));
            return html("li", {}, shortened(name, 28), html("span", {}, percent(share), bar));
        };
        fill(byId("study-importances"), [
            html("h3", {}, "Which parameters matter"),
            html("ul", { class: "figures" }, ...shares.slice(0, MOST_IMPORTANCES_SHOWN).map(row)),
            note(shares.length ? "Each one's share of the variation over the whole space, as the study's model estimates it." : "Too few trials have ended to tell."),
        ]);
    }
}
