// The shape of the page's data. Any figure may be null, which means unknown and never zero.
// Times are seconds since the epoch. docs/report.md describes the fields.

/**
 * @typedef {number | null} Figure
 *
 * @typedef {object} Cost
 * @property {Figure} seconds
 * @property {Figure} device_joules  before PUE
 * @property {Figure} measured_joules
 * @property {Figure} estimated_joules
 * @property {Figure} missing_seconds
 * @property {"measured" | "estimated" | "missing"} energy_source
 * @property {Figure} energy_kwh  after PUE
 * @property {Figure} co2_kg
 * @property {Figure} embodied_co2_kg
 * @property {Figure} electricity_usd
 * @property {Figure} cloud_usd_low
 * @property {Figure} cloud_usd_high
 *
 * @typedef {Cost & Record<string, any>} Job
 * @typedef {Record<string, any>} Run
 *
 * @typedef {object} Slot
 * @property {string} node
 * @property {number} slot  its number on that node
 * @property {string} device
 * @property {Record<string, Figure>} scores  by class of work; 1.25 is 25% slower than the median
 *
 * @typedef {[number: number, of: number]} Lane  a tenant's strip of a shared slot's row
 *
 * @typedef {[job: number | null, slot: number, start: number, end: Figure, state: string, Lane?]}
 *     Holding  with no job if it joins some that the page does not list
 *
 * @typedef {object} Power  in bins of equal length
 * @property {number} start
 * @property {number} step_seconds
 * @property {Figure[]} jobs_watts
 * @property {Figure[]} idle_watts
 * @property {Figure[]} grams_per_kwh
 *
 * @typedef {[p5: number, p25: number, p50: number, p75: number, p95: number]} Percentiles
 *
 * @typedef {object} RankSteps
 * @property {number} rank
 * @property {number} slot  an index into the run's slots
 * @property {number} count
 * @property {Percentiles | null} seconds
 * @property {Percentiles | null} compute_seconds
 * @property {Figure[]} trend  means over consecutive steps, of compute time if it was reported
 *
 * @typedef {object} Charts  what is drawn of one run
 * @property {Slot[]} slots
 * @property {Holding[]} holdings
 * @property {Power} power
 * @property {Array<{job: number, ranks: RankSteps[]}>} steps
 *
 * @typedef {{name: string, is_lower_better: boolean, is_incidental: boolean}} Metric
 *
 * @typedef {object} CurveLine
 * @property {number} job  an index into the jobs
 * @property {number[]} x
 * @property {Figure[]} y  means over the job's ranks
 * @property {number} values_per_point
 *
 * @typedef {object} CurveChart
 * @property {string} metric
 * @property {boolean} is_by_step  or else x counts the metric's values
 * @property {number} jobs  how many have the metric
 * @property {CurveLine[]} lines
 *
 * @typedef {{grams: Figure, per: string, units: number}} CarbonScore
 *
 * @typedef {{run: string, finding: string, lines: string[], outcome: string}} Advice
 *
 * @typedef {object} Report
 * @property {Advice[]} advice  the largest saving first
 * @property {Cost} total
 * @property {Cost} idle
 * @property {Cost} not_held  what the meters read beyond the total
 * @property {Cost & {attempts: number}} wasted
 * @property {CarbonScore | null} sci
 * @property {CarbonScore | null} operational_score  given instead, without embodied carbon
 * @property {Array<{name: string, co2_kg: number, ratio: Figure}>} comparisons
 * @property {Array<Cost & {name: string, run: string, jobs: number}>} sweeps
 * @property {string} paragraph
 * @property {Job[]} jobs
 * @property {Record<string, number>} unlisted_jobs  how many more there are in each state
 * @property {Metric[]} metrics  the likeliest to be the result first
 * @property {number} unlisted_metrics
 * @property {CurveChart[]} curves
 * @property {Run[]} runs
 * @property {Charts[]} charts  one for each run
 */

/** @returns {Report} */
function readReport() {
    return JSON.parse(byId("data").textContent);
}

/** @param {Figure | undefined} figure */
function isKnown(figure) {
    return Number.isFinite(figure);
}

/**
 * Unlike Math.max, this skips unknown figures and takes any number of them.
 * @param {Figure[]} figures
 * @param {number} floor  the least that it returns
 */
function largest(figures, floor = 0) {
    return figures.reduce((most, each) => (isKnown(each) && each > most ? each : most), floor);
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
    return Math.max(low, Math.min(high, value));
}
