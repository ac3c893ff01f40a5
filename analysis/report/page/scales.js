// From figures to pixels, and where an axis has its ticks.

/** @typedef {[from: number, to: number]} Range */
/** @typedef {((value: number) => number) & {invert: (pixel: number) => number}} Scale */
/** @typedef {Array<[value: number, label: string]>} Ticks */

const DAY = 86400;
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];

/** @param {Range} values @param {Range} pixels @returns {Scale} */
function linearScale([low, high], [first, last]) {
    const slope = (last - first) / (high - low);
    const scale = (value) => first + (value - low) * slope;
    return Object.assign(scale, { invert: (pixel) => low + (pixel - first) / slope });
}

/**
 * The smallest of 1, 2 or 5 times a power of ten that is no less.
 * @param {number} least
 */
function roundStep(least) {
    const decade = 10 ** Math.floor(Math.log10(least));
    return decade * [1, 2, 5, 10].find((factor) => factor * decade >= least * (1 - 1e-9));
}

/** @param {Range} range @param {number} step @returns {number[]} */
function multiplesWithin([low, high], step) {
    const first = Math.ceil(low / step - 1e-9);
    const length = Math.floor(high / step + 1e-9) - first + 1;
    return Array.from({ length }, (_, index) => (first + index) * step || 0); // never -0
}

/**
 * An axis from zero to a round figure, in the unit that suits it.
 * @param {number} most  the largest figure to be shown
 * @param {Units} units
 * @returns {{range: Range, ticks: Ticks, unit: string}}
 */
function axisFromZero(most, units) {
    const [size, unit] = unitFor(most, units);
    const reach = most / size || 1;
    const step = roundStep(reach / 6);
    const top = Math.ceil(reach / step) * step;
    const ticks = multiplesWithin([0, top], step).map((value) => [value * size, rounded(value)]);
    return { range: [0, top * size], ticks, unit };
}

/**
 * @param {Range} times
 * @param {number} most  how many ticks there is room for
 * @returns {Ticks}
 */
function clockTicks(times, most) {
    const least = (times[1] - times[0]) / most;
    const step =
        least < 1
            ? Math.max(roundStep(least), 0.001)
            : (CLOCK_STEPS.find((each) => each >= least) ?? DAY * Math.ceil(least / DAY));
    const label = (time) => {
        if (step >= DAY || time % DAY === 0) return stamp(time).slice(0, 10);
        return stamp(time).slice(11, step >= 60 ? 16 : step >= 1 ? 19 : 23);
    };
    return multiplesWithin(times, step).map((time) => [time, label(time)]);
}

/**
 * Ticks for a row of things, each of which spans one unit from its index.
 * @param {Range} indices
 * @param {number} most  how many ticks there is room for
 * @param {(index: number) => string} nameOf
 * @returns {Ticks}
 */
function bandTicks([first, end], most, nameOf) {
    // Slots and ranks come in powers of two, so such a step tends to land on each node's first.
    const step = 2 ** Math.max(0, Math.ceil(Math.log2((end - first) / Math.max(most, 1))));
    return multiplesWithin([first, end - 1], step).map((index) => [index + 0.5, nameOf(index)]);
}
