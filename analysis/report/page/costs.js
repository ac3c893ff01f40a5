// The tables of cost and carbon: by run, by sweep and by job.

const CARBON_TITLE = "CO₂e";
const MOST_RANKS_LISTED = 64;

/** @type {Column} */
const STATE_COLUMN = {
    title: "State",
    key: (row) => row.state,
    cell: (row) => stateLabel(row.state),
};

/** @type {Column} */
const RUN_COLUMN = {
    title: "Run",
    key: (row) => row.run,
    cell: (row) => html("span", { title: row.run }, shortened(row.run, 20)),
    isMinor: true,
};

/** @param {(row: any) => Cost} costOf @returns {Column[]} */
function costColumns(costOf = (row) => row) {
    const figure = (title, field, words, options) => ({
        title,
        key: (row) => costOf(row)[field],
        cell: (row) => words(costOf(row)),
        isNumber: true,
        ...options,
    });
    const metered = (title, field, words, options) =>
        figure(title, field, (cost) => bounded(cost, words(cost[field])), options);
    return [
        figure("Time", "seconds", (cost) => duration(cost.seconds), { isMinor: true }),
        metered("Energy", "energy_kwh", energy, { isMinor: true }),
        { title: "Source", key: (row) => costOf(row).energy_source, isMinor: true },
        metered(CARBON_TITLE, "co2_kg", mass, { bar: "green" }),
        metered("Electricity", "electricity_usd", dollars),
        figure("or cloud", "cloud_usd_high", cloudRange, { bar: "orange", isMinor: true }),
    ];
}

/** @param {Report} report @param {(run: Run) => void} showRun */
function showRuns({ runs }, showRun) {
    byId("runs").hidden = runs.length === 1;
    const columns = [
        { title: "Run", key: (run) => run.run, cell: (run) => link(run.run, () => showRun(run)) },
        { title: "State", key: (run) => run.state },
        {
            title: "Start (UTC)",
            key: (run) => run.start,
            cell: (run) => stamp(run.start).slice(0, 16),
            isMinor: true,
        },
        ...useColumns(runs),
        ...costColumns((run) => run.total),
    ];
    new Table(byId("run-table"), columns, { noun: "run", sortBy: "Start (UTC)" }).setRows(runs);
}

/** @param {Report} report */
function showSweeps({ sweeps, runs }) {
    byId("sweeps").hidden = sweeps.length === 0;
    const columns = [
        { title: "Sweep", key: (sweep) => sweep.name },
        ...(runs.length > 1 ? [RUN_COLUMN] : []),
        { title: "Jobs", key: ({ jobs }) => jobs, cell: ({ jobs }) => whole(jobs), isNumber: true },
        ...costColumns(),
    ];
    const table = new Table(byId("sweep-table"), columns, { noun: "sweep", sortBy: CARBON_TITLE });
    table.setRows(sweeps);
}

/**
 * What says how busy the slots were: GPUs' use, or else cores'. Nothing if neither was measured.
 * @param {Run[]} runs
 * @returns {{title: string, field: string} | undefined}
 */
function useOf(runs) {
    return [
        { title: "GPU use", field: "gpu_use" },
        { title: "CPU use", field: "cpu_use" },
    ].find(({ field }) => runs.some((run) => isKnown(run[field])));
}

/** @param {Run[]} runs @returns {Column[]} */
function useColumns(runs) {
    const use = useOf(runs);
    if (!use) return [];
    const key = (row) => row[use.field];
    const cell = (row) => (isKnown(key(row)) ? percent(key(row)) : "");
    return [{ title: use.title, key, cell, isNumber: true, isMinor: true }];
}

/** @param {Job} job @returns {Facts} */
function useFacts({ gpu_use, cpu_use, shared_time }) {
    const withNeighbours = shared_time > 0 ? ", with its neighbours'" : "";
    return [
        ["GPU use", isKnown(gpu_use) && percent(gpu_use) + withNeighbours],
        ["CPU use", isKnown(cpu_use) && percent(cpu_use)],
        ["Shared a slot", shared_time > 0 && `${percent(shared_time)} of its time`],
    ].filter(([, fact]) => fact);
}

/** @param {Job} job @returns {Facts} */
function jobFacts(job) {
    const pairs = (values, words) =>
        Object.entries(values)
            .map(([name, value]) => `${name} = ${words(value, name)}`)
            .join(", ");
    const ranks = job.ranks
        .slice(0, MOST_RANKS_LISTED)
        .map((rank) => `${slotName(rank)} (${quantity(rank.device_joules, UNITS.joules)})`);
    if (job.ranks.length > ranks.length) ranks.push(`and ${job.ranks.length - ranks.length} more`);
    const exit = isKnown(job.exit_code) ? `; the last exited with ${job.exit_code}` : "";
    const hasRun = job.attempts > 0;
    const withSource = (value, name) => `${metricValue(value)} (${job.metric_sources[name]})`;
    const changes = job.code && `${job.commit ? "with changes" : "files"} that hash to ${job.code}`;
    return [
        ["Command", job.command && html("code", {}, job.command)],
        ["Parameters", pairs(job.parameters, String)],
        ["Code", [job.commit && `commit ${job.commit}`, changes].filter(Boolean).join(", ")],
        ["Placed", job.placement_reason],
        ["Attempts", whole(job.attempts) + exit],
        ["Failure", job.failure],
        ["Ran", hasRun && `${moment(job.start)} to ${moment(job.end)} (${duration(job.seconds)})`],
        ["Ranks, before PUE", ranks.join(", ")],
        ["Steps", job.steps > 0 && whole(job.steps)],
        ["Median step", job.steps > 0 && duration(job.step_seconds)],
        ["Last values, and sources", pairs(job.metrics, withSource)],
        ["Mean over ranks", pairs(job.metric_means, metricValue)],
        ["Peak RAM of a rank", job.peak_ram_bytes > 0 && quantity(job.peak_ram_bytes, UNITS.bytes)],
        ["Peak GPU memory", job.peak_gpu_bytes > 0 && quantity(job.peak_gpu_bytes, UNITS.bytes)],
        ...useFacts(job),
        ["Energy", hasRun && `${bounded(job, energy(job.energy_kwh))}, ${job.energy_source}`],
        ["Cloud", hasRun && cloudRange(job)],
        ["Embodied CO₂e", hasRun && mass(job.embodied_co2_kg)],
    ];
}

/**
 * What the filter looks in.
 * @param {Job} job
 */
function searchTextOf(job) {
    const words = [job.name, job.run, job.command, job.failure, ...job.ranks.map(slotName)];
    return words.join("\n").toLowerCase();
}

class JobSection {
    /** @param {Report} report @param {StepSection} steps */
    constructor({ jobs, unlisted_jobs, runs }, steps) {
        this.jobs = jobs;
        const unlisted = Object.values(unlisted_jobs).reduce((sum, count) => sum + count, 0);
        fill(byId("unlisted-jobs"), [
            unlisted > 0 &&
                "The page lists the best, the failed, the uneven and the costliest jobs. " +
                    `The other ${whole(unlisted)} are in the totals, and in the CSV and the JSON.`,
        ]);
        this.search = withAttributes(byId("job-search"), { input: () => this.filter() });
        this.state = withAttributes(byId("job-state"), { change: () => this.filter() });
        const option = ([state, count]) => new Option(`${state} (${whole(count)})`, state);
        fill(this.state, [new Option("every state", ""), ...countStates(jobs).map(option)]);

        const columns = [
            { title: "Job", key: (job) => job.name },
            ...(runs.length > 1 ? [RUN_COLUMN] : []),
            STATE_COLUMN,
            ...useColumns(runs),
            ...costColumns(),
        ];
        const details = (job) => {
            const toSteps = steps.has(job) && link("Step times by rank", () => steps.show(job));
            return factList([...jobFacts(job), ["See", toSteps]]);
        };
        this.table = new Table(byId("job-table"), columns, {
            noun: "job",
            sortBy: CARBON_TITLE,
            details,
        });
        this.filter();
    }

    filter() {
        const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
        const state = this.state.value;
        if (words.length > 0) this.texts ??= this.jobs.map(searchTextOf);
        const matches = (job, index) =>
            (!state || job.state === state) &&
            words.every((word) => this.texts[index].includes(word));
        this.table.setRows(this.jobs.filter(matches));
    }

    /** @param {string} state  or "" for all */
    showState(state) {
        this.search.value = "";
        this.state.value = state;
        this.filter();
        byId("jobs").scrollIntoView();
    }

    /** @param {Job} job */
    show(job) {
        this.showState("");
        this.table.reveal(job);
    }
}
