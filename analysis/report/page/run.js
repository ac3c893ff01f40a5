// The charts of one run: which run that is, and the zoom that its timeline and power share.

const SHORTEST_VIEW = 0.01; // seconds; a run may have no length at all

/** @param {Range} times @returns {Range} */
function widened([start, end]) {
    return [start, Math.max(end, start + SHORTEST_VIEW)];
}

/**
 * A live run has no end yet, so it reaches as far as its data.
 * @param {Run} run
 * @param {Charts} charts
 */
function timesOf(run, { holdings, power }) {
    const lastReading = power.start + power.step_seconds * power.jobs_watts.length;
    const held = holdings.map(([, , start, end]) => end ?? start);
    return widened([run.start, largest([run.end ?? lastReading, ...held], run.start)]);
}

/**
 * A resumed run lists its slots again for each leg. This gives each one row, with its last scores.
 * @param {Charts} charts
 * @returns {Pick<Charts, "slots" | "holdings" | "power">}
 */
function withLegsJoined({ slots, holdings, power }) {
    const latest = new Map(slots.map((slot) => [slotName(slot), slot]));
    const rowOfName = new Map([...latest.keys()].map((name, row) => [name, row]));
    const rows = slots.map((slot) => rowOfName.get(slotName(slot)));
    return {
        slots: [...latest.values()],
        holdings: holdings.map(([job, slot, ...rest]) => [job, rows[slot], ...rest]),
        // A run of no length has no bins.
        power: { jobs_watts: [], ...power },
    };
}

class RunSection {
    /** @param {Report} report @param {(job: Job) => void} showJob */
    constructor(report, showJob) {
        this.report = report;
        this.actions = { showJob, zoom: (view) => this.zoom(view) };
        this.choice = byId("run-choice");
        const options = report.runs.map(({ run }, index) => new Option(shortened(run, 60), index));
        fill(this.choice, options);
        this.choice.addEventListener("change", () => this.choose(Number(this.choice.value)));
        byId("run-picker").hidden = report.runs.length === 1;
        byId("zoom-out").addEventListener("click", () => this.zoom(this.whole));
        this.load(0);
    }

    /** @param {number} index  into the runs */
    load(index) {
        this.charts = withLegsJoined(this.report.charts[index]);
        const times = timesOf(this.report.runs[index], this.charts);
        this.blocks = blocksOf(this.charts.holdings, this.report.jobs, times[1]);
        this.whole = { times, rows: [0, this.charts.slots.length] };
        this.view = this.whole;
        this.choice.value = index;
    }

    /** @param {number} index */
    choose(index) {
        this.load(index);
        this.draw();
    }

    /** @param {Run} run */
    show(run) {
        this.choose(this.report.runs.indexOf(run));
        byId("run").scrollIntoView();
    }

    /** @param {View} view */
    zoom(view) {
        this.view = view === this.whole ? view : { ...view, times: widened(view.times) };
        this.draw();
    }

    draw() {
        const { slots, power } = this.charts;
        const longestName = largest(slots.map((slot) => slotName(slot).length));
        const widest = Math.min(byId("run").clientWidth / 4, 160);
        const left = clamp(Math.ceil(longestName * LETTER_WIDTH) + 20, 52, widest);
        // With the same margins, a moment is at the same place in both charts.
        const run = { slots, power, blocks: this.blocks, margins: { left, right: 48 } };
        drawTimeline(byId("timeline"), run, this.view, this.actions);
        drawPower(byId("power"), run, this.view, this.actions);
        drawScores(byId("scores"), byId("score-verdict"), slots);
        byId("score-run").textContent =
            this.report.runs.length > 1 ? ` in ${this.report.runs[this.choice.value].run}` : "";
        byId("zoom-out").hidden = this.view === this.whole;
    }
}
