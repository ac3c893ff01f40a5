// Figures as words. Nothing here depends on the reader's locale or time zone.

const UNKNOWN = "?";
const JOULES_PER_KWH = 3.6e6;

const THREE_DIGITS = new Intl.NumberFormat("en-GB", { maximumSignificantDigits: 3 });
const MONEY = new Intl.NumberFormat("en-GB", {
    minimumSignificantDigits: 3,
    maximumSignificantDigits: 3,
});
const WHOLE = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 0 });

/** @typedef {Array<[size: number, name: string]>} Units  from the smallest */

/** @type {Record<string, Units>} */
const UNITS = {
    seconds: [
        [1e-6, "µs"],
        [1e-3, "ms"],
        [1, "s"],
        [60, "min"],
        [3600, "h"],
        [86400, "d"],
    ],
    joules: [
        [3.6e-3, "µWh"],
        [3.6, "mWh"],
        [3.6e3, "Wh"],
        [3.6e6, "kWh"],
        [3.6e9, "MWh"],
        [3.6e12, "GWh"],
    ],
    kilograms: [
        [1e-9, "µg"],
        [1e-6, "mg"],
        [1e-3, "g"],
        [1, "kg"],
        [1e3, "t"],
    ],
    bytes: [
        [1e3, "kB"],
        [1e6, "MB"],
        [1e9, "GB"],
        [1e12, "TB"],
    ],
    watts: [
        [1, "W"],
        [1e3, "kW"],
        [1e6, "MW"],
    ],
};

/** @param {Figure} figure */
function rounded(figure) {
    if (!isKnown(figure)) return UNKNOWN;
    const isTiny = figure !== 0 && Math.abs(figure) < 1e-6;
    return isTiny ? figure.toExponential(2) : THREE_DIGITS.format(figure);
}

/** Four significant digits, or all of the whole ones. @param {Figure} figure */
function metricValue(figure) {
    if (!isKnown(figure)) return UNKNOWN;
    const size = Math.abs(figure);
    if (size >= 1e9 || (size > 0 && size < 1e-3)) return figure.toExponential(3);
    return size >= 999.95 || size === 0 ? WHOLE.format(figure) : figure.toPrecision(4);
}

/** As `berth results` spells it, or nothing if it is not known. @param {Job} job */
function codeVersion({ commit, code }) {
    return [commit, code].filter(Boolean).map((hash) => hash.slice(0, 8)).join("+") || null;
}

/** @param {Figure} count */
function whole(count) {
    return isKnown(count) ? WHOLE.format(count) : UNKNOWN;
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
    return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * The largest unit that the figure fills once rounded.
 * @param {number} figure
 * @param {Units} units
 */
function unitFor(figure, units) {
    const fits = ([size]) => (figure || 1) >= size * 0.9995;
    return units.findLast(fits) ?? units[0];
}

/** @param {Figure} figure @param {Units} units */
function quantity(figure, units) {
    if (!isKnown(figure)) return UNKNOWN;
    const [size, name] = unitFor(figure, units);
    return `${rounded(figure / size)}\u00a0${name}`;
}

/** @param {Figure} seconds */
function duration(seconds) {
    return quantity(seconds, UNITS.seconds);
}

/** @param {Figure} kwh */
function energy(kwh) {
    return quantity(isKnown(kwh) ? kwh * JOULES_PER_KWH : null, UNITS.joules);
}

/** @param {Figure} kilograms */
function mass(kilograms) {
    return quantity(kilograms, UNITS.kilograms);
}

/** @param {Figure} usd */
function dollars(usd) {
    if (!isKnown(usd)) return UNKNOWN;
    if (usd < 1e-6) return `$${rounded(usd)}`;
    // $12.5 would look like a slip, so tens of cents get their last zero.
    return `$${MONEY.format(usd).replace(/\.\d$/, "$&0")}`;
}

/** @param {Cost} cost */
function cloudRange(cost) {
    const [low, high] = [dollars(cost.cloud_usd_low), dollars(cost.cloud_usd_high)];
    return low === high ? low : `${low}–${high}`;
}

/** @param {Figure} fraction */
function percent(fraction) {
    if (!isKnown(fraction)) return UNKNOWN;
    return fraction > 0 && fraction < 0.001 ? "<0.1%" : `${Number((fraction * 100).toFixed(1))}%`;
}

/**
 * Marks a figure that rests on energy as a lower bound.
 * @param {Cost} cost
 * @param {string} text
 */
function bounded(cost, text) {
    return cost.energy_source === "missing" && text !== UNKNOWN ? `≥\u00a0${text}` : text;
}

/**
 * As 2025-03-01 14:05:09.250, in UTC.
 * @param {number} time
 */
function stamp(time) {
    return new Date(Math.round(time * 1000)).toISOString().slice(0, -1).replace("T", " ");
}

/** @param {Figure} time */
function moment(time) {
    return isKnown(time) ? `${stamp(time).slice(0, 19)} UTC` : UNKNOWN;
}

/** @param {Pick<Slot, "node" | "slot">} slot */
function slotName({ node, slot }) {
    return `${node}:${slot}`;
}

/**
 * Drops the middle, since names differ most at their ends.
 * @param {string} text
 * @param {number} most
 */
function shortened(text, most) {
    const letters = [...text];
    if (letters.length <= most) return text;
    const head = Math.floor((most - 1) / 2);
    return [...letters.slice(0, head), "…", ...letters.slice(head + 1 - most)].join("");
}
