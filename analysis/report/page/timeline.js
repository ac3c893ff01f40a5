// Which job held which slot, and when.

/**
 * @typedef {object} View  the part of a run that is shown
 * @property {Range} times
 * @property {Range} rows  indices of slots
 *
 * @typedef {View & {job: Job, state: string, lanes: number}} Block  an attempt, on neighbouring
 *     slots, or in one of the lanes of a slot that it shared
 */

const TALLEST_ROW = 24;
const TALLEST_LANE = 16;
const TALLEST_TIMELINE = 480;
const LABEL_HEIGHT = 13;

/** The share of a row that is left free above and below its lanes, to set the slots apart. */
const LANES_MARGIN = 0.04;

/** Stands for all the jobs of a very large run that the page does not list. */
const UNLISTED_JOBS = { name: "other jobs", labels: ["other jobs"] };

/**
 * Joins the ranks of an attempt that lie on neighbouring slots, so that a job reads as one shape.
 * @param {Holding[]} holdings
 * @param {Job[]} jobs
 * @param {number} now  the end of whatever has not ended
 * @returns {Block[]} with the successes first, so that a crowd of them hides no failure
 */
function blocksOf(holdings, jobs, now) {
    const blocks = [];
    const inOrder = [...holdings].sort(
        (a, b) => (a[0] ?? -1) - (b[0] ?? -1) || a[2] - b[2] || a[1] - b[1],
    );
    for (const [index, row, start, end, state, [lane, lanes] = [0, 1]] of inOrder) {
        const job = jobs[index] ?? UNLISTED_JOBS;
        const margin = lanes > 1 ? LANES_MARGIN : 0;
        const breadth = (1 - 2 * margin) / lanes;
        const rows = [lane, lane + 1].map((edge) => row + margin + breadth * edge);
        const block = { job, state, lanes, times: [start, end ?? now], rows };
        const last = blocks.at(-1);
        const continues =
            last?.job === block.job &&
            last.rows[1] === row &&
            last.lanes + lanes === 2 &&
            last.times.every((time, side) => time === block.times[side]);
        if (continues) last.rows[1] += 1;
        else blocks.push(block);
    }
    return blocks.sort((a, b) => (b.state === "succeeded") - (a.state === "succeeded"));
}

/** @param {Range} a @param {Range} b */
function overlaps(a, b) {
    return a[0] <= b[1] && b[0] <= a[1];
}

/**
 * The pixels that a range covers: at least one, less a gap where there is room for it.
 * @param {Range} range
 * @param {Scale} scale
 * @param {Range} limits
 * @returns {Range}
 */
function extent(range, scale, limits) {
    const [from, to] = range.map((value) => scale(clamp(value, ...limits)));
    return [from, Math.max(to - Math.min(1, (to - from) / 5), from + 1)];
}

/** @param {CanvasRenderingContext2D} context */
function hatching(context) {
    const tile = html("canvas", { width: 12, height: 12 });
    const pen = tile.getContext("2d");
    pen.strokeStyle = "#0005";
    pen.lineWidth = 2;
    pen.stroke(new Path2D("M-1,13L13,-1M-1,1L1,-1M11,13L13,11"));
    const pattern = context.createPattern(tile, "repeat");
    pattern.setTransform(new DOMMatrix().scale(0.5));
    return pattern;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Array<{block: Block, across: Range, down: Range}>} shapes
 */
function paintBlocks(context, shapes) {
    const style = getComputedStyle(document.body);
    const colours = {};
    const hatch = hatching(context);
    context.font = `11px ${style.fontFamily}`;
    context.textBaseline = "middle";
    for (const {
        block,
        across: [left, right],
        down: [top, bottom],
    } of shapes) {
        const { tone, isHatched } = lookOf(block.state);
        const colour = (colours[tone] ??= style.getPropertyValue(`--${tone}`));
        for (const paint of isHatched ? [colour, hatch] : [colour]) {
            context.fillStyle = paint;
            context.fillRect(left, top, right - left, bottom - top);
        }
        const room = right - left - 8;
        const letters = Math.floor(room / 5.6);
        const fewest = Math.min(7, block.job.labels.at(-1).length);
        if (bottom - top < LABEL_HEIGHT - 1 || letters < fewest) continue;
        context.fillStyle = tone === "blue" || isHatched ? "#fff" : "#000";
        context.fillText(labelWithin(block.job, letters), left + 4, (top + bottom) / 2, room);
    }
}

/**
 * @param {Block} block
 * @param {Slot} slot  the one pointed at
 * @returns {Tip}
 */
function describeBlock({ job, state, lanes, times: [start, end] }, slot) {
    if (job === UNLISTED_JOBS) return { title: job.name, facts: [["State", state]] };
    return {
        title: job.name,
        facts: [
            ["This attempt", `${state}, ${duration(end - start)}`],
            ["From", moment(start)],
            ["Slot", `${slotName(slot)} (${slot.device})${lanes > 1 ? ", shared" : ""}`],
            ...useFacts(job),
            ["Job's energy", bounded(job, energy(job.energy_kwh))],
            ["Job's CO₂e", bounded(job, mass(job.co2_kg))],
        ],
    };
}

/**
 * @param {HTMLElement} figure
 * @param {{slots: Slot[], blocks: Block[], margins: object}} run
 * @param {View} view
 * @param {{zoom: (view: View) => void, showJob: (job: Job) => void}} actions
 */
function drawTimeline(figure, { slots, blocks, margins }, view, { zoom, showJob }) {
    if (blocks.length === 0) return fill(figure, [note("No job has started.")]);

    const rowCount = view.rows[1] - view.rows[0];
    const rowHeight = largest(
        blocks.map(({ lanes }) => lanes * TALLEST_LANE),
        TALLEST_ROW,
    );
    const height = clamp(rowCount * rowHeight, 2 * TALLEST_ROW, TALLEST_TIMELINE);
    const plot = new Plot(figure, "A timeline of jobs on slots", { height, ...margins });
    const x = plot.clockAxis(view.times);
    const y = linearScale(view.rows, [plot.top, plot.bottom]);
    const letters = Math.floor((plot.left - 20) / LETTER_WIDTH);
    const nameOf = (row) => shortened(slotName(slots[row]), letters);
    plot.sideAxis("left", y, bandTicks(view.rows, height / LABEL_HEIGHT, nameOf), "Slot");

    const shapes = blocks
        .filter(({ times }) => overlaps(times, view.times))
        .filter(({ rows }) => rows[0] < view.rows[1] && view.rows[0] < rows[1])
        .map((block) => ({
            block,
            across: extent(block.times, x, view.times),
            down: extent(block.rows, y, view.rows),
        }));
    paintBlocks(plot.canvas(), shapes);

    const rowAt = (pixel) => Math.floor(y.invert(pixel));
    const blockAt = ([atX, atY]) =>
        shapes.findLast(
            ({ block: { rows }, across }) =>
                overlaps(across, [atX - 1, atX + 1]) &&
                rows[0] <= y.invert(atY) &&
                y.invert(atY) < rows[1],
        )?.block;
    plot.onHover((point) => {
        const block = blockAt(point);
        if (!block) return undefined;
        const outline = shapes
            .filter((shape) => shape.block.job === block.job)
            .map(({ across, down }) => rectangle(across, down));
        return { ...describeBlock(block, slots[rowAt(point[1])]), outline: outline.join("") };
    });

    const isCrowded = height / rowCount < LABEL_HEIGHT;
    plot.onDrag({
        isBox: isCrowded,
        drag: (across, [top, bottom]) =>
            zoom({
                times: across.map(x.invert),
                rows: isCrowded ? [rowAt(top), rowAt(bottom) + 1] : view.rows,
            }),
        click: (point) => {
            const block = blockAt(point);
            if (block && block.job !== UNLISTED_JOBS) showJob(block.job);
        },
    });

    const key = countStates(blocks).map(([state]) => [state, lookOf(state).tone]);
    fill(figure, [legend(key), plot.node]);
}
