// Which rank holds each job up.

const STRAGGLER_RATIO = 1.1;

/**
 * @typedef {RankSteps & {place: Slot, times: Percentiles}} Rank  compared by its `times`
 *
 * @typedef {object} Pace  how evenly a job's ranks ran
 * @property {Job} job
 * @property {Rank[]} ranks
 * @property {"compute time" | "step time"} measure
 * @property {Rank} slowest
 * @property {Rank} typical  the median rank
 * @property {number} ratio  the slowest rank's median over the typical one's
 * @property {Rank | null} straggler  the slowest, if it is slow enough to name
 */

/** @param {Percentiles} percentiles */
function medianOf(percentiles) {
    return percentiles[2];
}

/**
 * @param {Job} job
 * @param {RankSteps[]} reported
 * @param {Slot[]} slots
 * @returns {Pace | null}
 */
function paceOf(job, reported, slots) {
    // Ranks that wait for each other all have the same step time, so only compute time tells.
    const hasCompute = reported.some((rank) => rank.compute_seconds);
    const ranks = reported
        .map((rank) => ({
            ...rank,
            place: slots[rank.slot],
            times: hasCompute ? rank.compute_seconds : rank.seconds,
        }))
        .filter(({ times }) => times);
    if (ranks.length === 0) return null;

    const fromFastest = [...ranks].sort((a, b) => medianOf(a.times) - medianOf(b.times));
    const slowest = fromFastest.at(-1);
    // The lower median, or else the slower of two ranks would be compared with itself.
    const typical = fromFastest[Math.floor((ranks.length - 1) / 2)];
    const usual = medianOf(typical.times);
    const ratio = usual > 0 ? medianOf(slowest.times) / usual : 1;
    const straggler = ratio >= STRAGGLER_RATIO ? slowest : null;
    const measure = hasCompute ? "compute time" : "step time";
    return { job, ranks, measure, slowest, typical, ratio, straggler };
}

/**
 * @param {Report} report
 * @returns {Pace[]} of every run's jobs, from the most uneven
 */
function pacesOf({ charts, jobs }) {
    return charts
        .flatMap(({ steps, slots }) =>
            steps.map(({ job, ranks }) => paceOf(jobs[job], ranks, slots)),
        )
        .filter((pace) => pace)
        .sort((a, b) => b.ratio - a.ratio || b.ranks.length - a.ranks.length);
}

/** @param {Rank} rank */
function rankName({ rank, place }) {
    return `rank ${rank} on ${slotName(place)}`;
}

/** @param {Pace} pace */
function paceVerdict({ ranks, measure, slowest, typical, ratio, straggler }) {
    const [worst, usual] = [slowest, typical].map(({ times }) => duration(medianOf(times)));
    if (ranks.length === 1) return `One rank reported steps. Its median ${measure} is ${worst}.`;
    if (straggler) {
        return (
            `The straggler is ${rankName(straggler)}. Its median ${measure} is ${worst}, ` +
            `${ratio.toFixed(2)} times the median rank's ${usual}.`
        );
    }
    const verdict = `The slowest's ${measure} is ${worst}, and the median rank's ${usual}.`;
    return measure === "compute time"
        ? `No rank straggles. ${verdict}`
        : `${verdict} A straggler would be hidden if the ranks wait for each other: ` +
              "report collective_seconds to find one.";
}
