// The top of the page: the totals, how far to trust them, and what went wrong.

const MOST_SLOW_SLOTS_NAMED = 3;
const MOST_MIXED_SWEEPS_NAMED = 3;

/** @param {Report} report */
function showHeader({ runs, jobs, unlisted_jobs, charts }) {
    const [first] = runs;
    const title = runs.length === 1 ? first.run : counted(runs.length, "run");
    byId("title").textContent = title;
    document.title = `${title} – berth report`;

    const counts = countStates(jobs, unlisted_jobs);
    const states = counts.map(([state, count]) => `${whole(count)} ${state}`);
    const all = counts.reduce((sum, [, count]) => sum + count, 0);
    const work = [counted(all, "job"), states.join(", ")].filter(Boolean).join(": ");
    const slots = charts.flatMap((each) => each.slots);
    const places = new Set(slots.map(slotName));
    const nodes = new Set(slots.map(({ node }) => node));
    const start = Math.min(...runs.map((run) => run.start));
    byId("subtitle").textContent = [
        work,
        `${counted(places.size, "slot")} on ${counted(nodes.size, "node")}`,
        `from ${moment(start)}`,
        ...(runs.length === 1 ? [`${first.placement} placement, ${first.order} order`] : []),
    ].join(" · ");
}

/**
 * @param {string} name
 * @param {string} figure
 * @param {string} remark
 */
function tile(name, figure, remark) {
    const value = html("dd", { class: "figure" }, figure);
    return html("div", {}, html("dt", {}, name), value, html("dd", { class: "note" }, remark));
}

/**
 * The runs' value of a setting, or its range if they differ.
 * @param {Run[]} runs
 * @param {string} field
 */
function settingOf(runs, field) {
    const values = runs.map((run) => run[field]).filter(isKnown);
    return [...new Set([Math.min(...values), Math.max(...values)].map(rounded))].join("–");
}

/**
 * The runs' use of their slots, or its range if they differ.
 * @param {Run[]} runs
 */
function useTile(runs) {
    const use = useOf(runs);
    if (!use) return undefined;
    const values = runs.map((run) => run[use.field]).filter(isKnown);
    const ends = new Set([Math.min(...values), Math.max(...values)].map(percent));
    return tile(use.title, [...ends].join("–"), "measured; idle slots count");
}

/** @param {Report} report */
function showTotals({ total, runs, sci, operational_score }) {
    const metered = (name, figure, remark) => tile(name, bounded(total, figure), remark);
    const states = countStates(runs).map(([state, count]) =>
        runs.length > 1 ? `${whole(count)} ${state}` : state,
    );
    const grid = `at ${settingOf(runs, "carbon_g_per_kwh")} g/kWh`;
    const embodied = total.embodied_co2_kg ? `; ${mass(total.embodied_co2_kg)} embodied` : "";
    const scoreTile = (name, score) =>
        score &&
        metered(
            name,
            mass(isKnown(score.grams) ? score.grams / 1000 : null),
            `CO₂e per ${score.per}`,
        );
    fill(byId("totals"), [
        tile("Time", duration(total.seconds), states.join(", ")),
        metered("Energy", energy(total.energy_kwh), `with a PUE of ${settingOf(runs, "pue")}`),
        metered("Carbon (CO₂e)", mass(total.co2_kg), grid + embodied),
        metered("Electricity", dollars(total.electricity_usd), "on your own machines"),
        tile("or cloud", cloudRange(total), "pre-emptible to on-demand"),
        useTile(runs),
        scoreTile("SCI score", sci),
        // For one run, an operational score would only repeat the carbon.
        operational_score?.units !== 1 && scoreTile("Operational score", operational_score),
    ]);
}

/** @param {Child[]} name @param {string} figure */
function figureLine(name, figure) {
    return html("li", {}, ...name, html("span", {}, figure));
}

/**
 * A bar divided among parts, over a list of them.
 * @param {HTMLElement} host
 * @param {Array<[name: string, tone: string, kwh: Figure]>} parts
 * @param {Child[]} moreLines
 */
function showShares(host, parts, moreLines = []) {
    const sum = parts.reduce((total, [, , kwh]) => total + (kwh ?? 0), 0);
    const shareOf = (kwh) => (isKnown(kwh) && sum > 0 ? kwh / sum : null);
    const segments = parts.map(([, tone, kwh]) =>
        html("span", { class: tone, style: `width: ${100 * (shareOf(kwh) ?? 0)}%` }),
    );
    const lines = parts.map(([name, tone, kwh]) => {
        const share = isKnown(shareOf(kwh)) ? ` · ${percent(shareOf(kwh))}` : "";
        return figureLine([swatch(tone), name], energy(kwh) + share);
    });
    fill(host, [
        html("div", { class: "shares" }, ...segments),
        html("ul", { class: "figures" }, ...lines, ...moreLines),
    ]);
}

/** @param {Report} report */
function showUses({ total, idle, wasted, not_held }) {
    const rest = total.energy_kwh - (idle.energy_kwh ?? 0) - (wasted.energy_kwh ?? 0);
    // What the subtraction leaves of nothing is rounding error.
    const useful = rest > total.energy_kwh * 1e-9 ? rest : 0;
    const parts = [
        ["Useful work", "blue", isKnown(total.energy_kwh) ? useful : null],
        [`Wasted, in ${counted(wasted.attempts, "attempt")}`, "vermilion", wasted.energy_kwh],
        ["Idle", "grey", idle.energy_kwh],
    ];
    const apart = figureLine(
        [swatch("grey", "□"), "Not held, and in no total"],
        bounded(not_held, energy(not_held.energy_kwh)),
    );
    showShares(byId("uses"), parts, not_held.device_joules === 0 ? [] : [apart]);
}

/** @param {Report} report */
function showSources({ total, runs }) {
    // Each run has its own PUE, and these parts should add up to the energy shown above them.
    const kwh = (field) =>
        runs.reduce((sum, run) => sum + (run.total[field] * run.pue) / JOULES_PER_KWH, 0);
    const gaps =
        total.missing_seconds === 0 ? "none" : `${duration(total.missing_seconds)} of readings`;
    const parts = [
        ["Measured", "green", kwh("measured_joules")],
        ["Estimated", "orange", kwh("estimated_joules")],
    ];
    showShares(byId("sources"), parts, [figureLine([swatch("grey", "□"), "Missing"], gaps)]);
}

/** @param {Report} report */
function showComparisons({ comparisons, total }) {
    const times = (ratio) => {
        if (ratio > 0 && ratio < 0.1) return `1/${rounded(1 / ratio)}`;
        return isKnown(ratio) ? `${rounded(ratio)}×` : UNKNOWN;
    };
    const lines = comparisons.map(({ name, co2_kg, ratio }) =>
        figureLine([`${name} (${mass(co2_kg)})`], bounded(total, times(ratio))),
    );
    fill(byId("comparisons"), lines).parentElement.hidden = lines.length === 0;
}

/**
 * @param {Report} report
 * @param {Pace[]} paces
 * @param {{steps: StepSection, jobs: JobSection}} sections  where the findings lead
 */
function showFindings({ jobs, unlisted_jobs, runs, wasted }, paces, sections) {
    const mixed = runs.flatMap((run) => run.mixed_code);
    const findings = mixed.slice(0, MOST_MIXED_SWEEPS_NAMED).map(({ text }) => [text]);
    if (mixed.length > findings.length) {
        findings.at(-1).push(` So did ${counted(mixed.length - findings.length, "other sweep")}.`);
    }

    const uneven = paces.filter(({ straggler }) => straggler);
    if (uneven.length > 0) {
        const [{ job, straggler, ratio }] = uneven;
        findings.push([
            link(job.name, () => sections.steps.show(job)),
            ` has a straggler: ${rankName(straggler)} takes ${ratio.toFixed(2)} times as long as ` +
                "the median rank.",
            uneven.length > 1 && ` There is one in ${counted(uneven.length - 1, "other job")} too.`,
        ]);
    }

    const slow = runs.flatMap((run) => run.slow_slots).sort((a, b) => b.score - a.score);
    for (const found of slow.slice(0, MOST_SLOW_SLOTS_NAMED)) {
        findings.push([
            `Slot ${slotName(found)} turned slow at ${moment(found.time)}, ` +
                `with a ${found.class} score of ${rounded(found.score)}.`,
        ]);
    }
    if (slow.length > MOST_SLOW_SLOTS_NAMED) {
        findings.at(-1).push(` So did ${whole(slow.length - MOST_SLOW_SLOTS_NAMED)} more.`);
    }

    if (wasted.attempts > 0) {
        const failed = new Map(countStates(jobs, unlisted_jobs)).get("failed") ?? 0;
        const toFailed = () => sections.jobs.showState("failed");
        findings.push([
            ...(failed > 0 ? [link(`${counted(failed, "job")} failed`, toFailed), ". "] : []),
            `Attempts that failed or were cut short took ` +
                `${bounded(wasted, energy(wasted.energy_kwh))} and ` +
                `${bounded(wasted, mass(wasted.co2_kg))} of CO₂e, and cost ` +
                `${bounded(wasted, dollars(wasted.electricity_usd))} in electricity or ` +
                `${cloudRange(wasted)} in the cloud.`,
        ]);
    }
    const items = findings.map((words) => html("li", {}, ...words));
    fill(byId("findings"), items);
}

/** @param {Report} report */
function showSummary(report) {
    showHeader(report);
    showTotals(report);
    showUses(report);
    showSources(report);
    showComparisons(report);
}
