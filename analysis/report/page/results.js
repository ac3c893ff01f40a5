// What the jobs achieved: a column and a chart for each metric that is chosen.

const METRICS_CHOSEN_AT_FIRST = 4;
const METRICS_OFFERED_AT_FIRST = 12;
const MOST_TRIAL_PARAMETERS = 6;

/**
 * @typedef {object} Outcome  a row of the table
 * @property {Job} job
 * @property {object} [trial]
 * @property {string} state  a trial's own, or else the job's
 * @property {Map<string, Figure>} values  as `berth results` takes them
 */

/** @param {Report} report @returns {Outcome[]} of the sweeps in which some job has a metric */
function outcomesOf({ jobs, runs }) {
    const studies = new Map();
    for (const { run, study } of runs.filter(({ study }) => study)) {
        studies.set(run, { ...study, trials: new Map(study.results.map((one) => [one.job, one])) });
    }
    const kindOf = (job) => job.sweep ?? job.name;
    const kinds = new Set(jobs.filter((job) => Object.keys(job.metrics).length > 0).map(kindOf));
    const outcomeOf = (job) => {
        const values = new Map([job.metrics, job.metric_means].flatMap(Object.entries));
        const study = studies.get(job.run);
        const trial = study?.trials.get(job.name);
        if (!trial || trial.state === "running") return { job, state: job.state, values, trial };
        const isAlike = (name) => name.toLowerCase() === study.metric.toLowerCase();
        const metric = values.has(study.metric) ? study.metric : [...values.keys()].find(isAlike);
        if (isKnown(trial.value)) values.set(metric, trial.value);
        return { job, state: trial.state, values, trial };
    };
    return jobs.filter((job) => kinds.has(kindOf(job))).map(outcomeOf);
}

/** @param {Outcome} outcome */
function hasFinished({ state }) {
    return state === "succeeded" || state === "finished";
}

/** @param {Metric} metric @returns {Column} */
function metricColumn({ name, is_lower_better }) {
    return {
        title: name,
        key: ({ values }) => values.get(name),
        cell: (outcome) => {
            const value = outcome.values.has(name) ? metricValue(outcome.values.get(name)) : "";
            return hasFinished(outcome) ? value : html("i", { class: "quiet" }, value);
        },
        tier: (outcome) => (hasFinished(outcome) ? 0 : 1),
        isNumber: true,
        startsLow: is_lower_better,
    };
}

/**
 * A trial's name says nothing of its parameters.
 * @param {Outcome[]} outcomes
 * @returns {Column[]}
 */
function trialColumns(outcomes) {
    const names = new Set(outcomes.flatMap(({ trial }) => Object.keys(trial?.params ?? {})));
    return [...names].slice(0, MOST_TRIAL_PARAMETERS).map((name) => {
        const has = ({ trial }) => trial && Object.hasOwn(trial.params, name);
        return {
            title: name,
            key: (outcome) => (has(outcome) ? outcome.trial.params[name] : null),
            cell: (outcome) => has(outcome) && shortened(outcome.job.parameters[name], 24),
            isMinor: true,
        };
    });
}

/**
 * Those that look like results, with one at least that has a curve.
 * @param {Report} report
 * @returns {Set<string>}
 */
function metricsChosenAtFirst({ metrics, curves }) {
    const telling = metrics.filter(({ is_incidental }) => !is_incidental);
    const names = (telling.length > 0 ? telling : metrics).map(({ name }) => name);
    const withCurve = names.find((name) => curves.some(({ metric }) => metric === name));
    return new Set([...names.slice(0, METRICS_CHOSEN_AT_FIRST), withCurve ?? names[0]]);
}

class ResultSection {
    /** @param {Report} report @param {(job: Job) => void} showJob */
    constructor(report, showJob) {
        this.outcomes = outcomesOf(report);
        byId("results").hidden = this.outcomes.length === 0;
        if (this.outcomes.length === 0) return;

        this.metrics = report.metrics;
        this.charts = report.curves.map((chart) => ({
            ...chart,
            lines: chart.lines.map((line) => ({ ...line, of: report.jobs[line.job] })),
        }));
        this.chosen = metricsChosenAtFirst(report);

        const versions = new Set(this.outcomes.map(({ job }) => codeVersion(job)).filter(Boolean));
        byId("result-code").hidden = versions.size < 2;
        this.labelColumns = [
            {
                title: "Job",
                key: ({ job }) => job.label,
                cell: ({ job }) => link(job.label, () => showJob(job)),
            },
            STATE_COLUMN,
            ...trialColumns(this.outcomes),
        ];
        this.costColumns = [
            {
                title: "Energy",
                key: ({ job }) => job.energy_kwh,
                cell: ({ job }) => bounded(job, energy(job.energy_kwh)),
                isNumber: true,
                isMinor: true,
            },
            { title: "Source", key: ({ job }) => job.energy_source, isMinor: true },
            ...(versions.size > 1 ? [{ title: "Code", key: ({ job }) => codeVersion(job) }] : []),
        ];
        this.search = withAttributes(byId("result-search"), { input: () => this.filter() });
        this.offerMetrics(METRICS_OFFERED_AT_FIRST, report.unlisted_metrics);
        this.makeTable();
    }

    /** @param {number} most @param {number} unlisted  the metrics that the page lacks */
    offerMetrics(most, unlisted) {
        const offer = ({ name }) => {
            const change = () => {
                if (!this.chosen.delete(name)) this.chosen.add(name);
                this.makeTable();
            };
            const box = html("input", { type: "checkbox", change });
            box.checked = this.chosen.has(name);
            return html("label", {}, box, name);
        };
        const offered = this.metrics.filter(({ name }, i) => i < most || this.chosen.has(name));
        const rest = this.metrics.length - offered.length;
        fill(byId("metric-choice"), [
            ...offered.map(offer),
            rest > 0 && link(`${whole(rest)} more`, () => this.offerMetrics(Infinity, unlisted)),
            rest === 0 && unlisted > 0 && `The record has ${whole(unlisted)} more.`,
        ]);
    }

    makeTable() {
        const values = this.metrics.filter(({ name }) => this.chosen.has(name)).map(metricColumn);
        const columns = [...this.labelColumns, ...values, ...this.costColumns];
        this.table = new Table(byId("result-table"), columns, {
            noun: "job",
            sortBy: values[0] ?? columns[0],
            onOrder: (rows) => {
                this.ordered = rows;
                this.draw();
            },
        });
        this.filter();
    }

    filter() {
        const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
        const matches = ({ job, state }) => {
            const pairs = Object.entries(job.parameters).map((pair) => pair.join("="));
            const text = [job.name, job.label, state, ...pairs].join("\n").toLowerCase();
            return words.every((word) => text.includes(word));
        };
        this.table.setRows(words.length > 0 ? this.outcomes.filter(matches) : this.outcomes);
    }

    /** The jobs that the table has are drawn, and its first ones in colour. */
    draw() {
        if (!this.ordered) return;
        const charts = this.charts.filter(({ metric }) => this.chosen.has(metric));
        const withLines = new Set(charts.flatMap(({ lines }) => lines.map((line) => line.of)));
        const jobs = this.ordered.map(({ job }) => job).filter((job) => withLines.has(job));
        const first = jobs.slice(0, CURVE_TONES.length);
        const tones = new Map(first.map((job, index) => [job, CURVE_TONES[index]]));
        const key = [...tones].map(([job, tone]) => [job.label, tone, "━"]);
        const others = jobs.length - first.length;
        if (others > 0) key.push([counted(others, "other"), "grey", "─"]);

        const figures = charts.map(() => html("figure"));
        const sampled = charts.find((chart) => chart.lines.length < chart.jobs);
        fill(byId("curves"), [
            charts.length > 0 && legend(key),
            html("div", { class: "columns" }, ...figures),
            sampled &&
                note(
                    `Of ${counted(sampled.jobs, "job")}, ${sampled.lines.length} have curves ` +
                        `here: the best by ${this.metrics[0].name}, and a spread of the rest.`,
                ),
        ]);
        const shown = new Set(jobs);
        charts.forEach((chart, index) => {
            const lines = chart.lines.filter((line) => shown.has(line.of));
            drawCurves(figures[index], chart, lines, tones);
        });
    }
}
