// The frame of a chart: its axes, its marks and what the pointer does there.

/** @typedef {[x: number, y: number]} Point */

const LETTER_WIDTH = 6.5; // of a tick's label, near enough
const LEAST_DRAG = 6;

class Plot {
    /**
     * @param {HTMLElement} figure  gives the width; the caller puts `node` in it
     * @param {string} description  for a screen reader
     * @param {{height: number, left?: number, right?: number}} size  of the area, and its margins
     */
    constructor(figure, description, { height, left = 52, right = 8 }) {
        this.width = Math.max(figure.clientWidth, left + right + 40);
        this.left = left;
        this.right = this.width - right;
        this.top = 10;
        this.bottom = this.top + height;
        this.height = this.bottom + 40;
        const viewBox = `0 0 ${this.width} ${this.height}`;
        this.svg = svg("svg", { viewBox, role: "img", "aria-label": description });
        this.node = html("div", { class: "plot" }, this.svg);
    }

    /** @param {Range} values */
    across(values) {
        return linearScale(values, [this.left, this.right]);
    }

    /** @param {Range} values */
    upwards(values) {
        return linearScale(values, [this.bottom, this.top]);
    }

    /**
     * How many labels fit side by side.
     * @param {number} letters  in each
     */
    roomFor(letters) {
        return Math.max(1, (this.right - this.left) / (letters * LETTER_WIDTH + 14));
    }

    /**
     * @param {string} outline  SVG's path data
     * @param {string} classes
     */
    path(outline, classes) {
        return this.svg.appendChild(svg("path", { d: outline, class: classes }));
    }

    /**
     * @param {string} text
     * @param {Point} point
     * @param {object} attributes
     */
    text(text, [x, y], attributes = {}) {
        this.svg.append(svg("text", { x, y, "text-anchor": "middle", ...attributes }, text));
    }

    /**
     * Centres a label as nearly as the edges allow.
     * @param {string} text
     * @param {Point} point
     */
    callout(text, [x, y]) {
        const half = (text.length * LETTER_WIDTH) / 2 + 8;
        this.text(text, [clamp(x, this.left + half, this.right - half), y], { class: "callout" });
    }

    /** @param {Scale} x @param {Ticks} ticks @param {string} title */
    bottomAxis(x, ticks, title) {
        const marks = ticks.map(([value]) => `M${x(value)},${this.bottom}v4`).join("");
        this.path(`M${this.left},${this.bottom}H${this.right}${marks}`, "axis");
        for (const [value, label] of ticks) {
            const half = (label.length * LETTER_WIDTH) / 2;
            this.text(label, [clamp(x(value), half, this.width - half), this.bottom + 13]);
        }
        this.text(title, [(this.left + this.right) / 2, this.bottom + 30]);
    }

    /** @param {Range} times @returns {Scale} */
    clockAxis(times) {
        const x = this.across(times);
        const days = new Set(times.map((time) => stamp(time).slice(0, 10)));
        const title = `Time (UTC), ${[...days].join(" to ")}`;
        this.bottomAxis(x, clockTicks(times, this.roomFor(11)), title);
        return x;
    }

    /**
     * @param {"left" | "right"} side
     * @param {Scale} y
     * @param {Ticks} ticks
     * @param {string} title
     */
    sideAxis(side, y, ticks, title) {
        const [labelAt, anchor, titleAt] =
            side === "left" ? [this.left - 6, "end", 7] : [this.right + 6, "start", this.width - 7];
        for (const [value, label] of ticks) {
            this.text(label, [labelAt, y(value)], { "text-anchor": anchor });
        }
        const middle = (this.top + this.bottom) / 2;
        this.text(title, [titleAt, middle], { transform: `rotate(-90 ${titleAt} ${middle})` });
    }

    /**
     * A left axis with its grid.
     * @param {{range: Range, ticks: Ticks}} axis
     * @param {string} title
     */
    valueAxis({ range, ticks }, title) {
        const y = this.upwards(range);
        this.path(ticks.map(([value]) => this.level(y(value))).join(""), "grid");
        this.sideAxis("left", y, ticks, title);
        return y;
    }

    /**
     * The outline of a line from side to side.
     * @param {number} y
     */
    level(y) {
        return `M${this.left},${y}H${this.right}`;
    }

    /** A canvas under the marks, in their coordinates, for more shapes than SVG can bear. */
    canvas() {
        const density = Math.max(devicePixelRatio, 2); // sharp on paper too
        const canvas = html("canvas", {
            width: this.width * density,
            height: this.height * density,
        });
        this.node.prepend(canvas);
        const context = canvas.getContext("2d");
        context.scale(density, density);
        return context;
    }

    /**
     * The nearest point of the area.
     * @param {PointerEvent} event
     * @returns {Point}
     */
    pointOf({ clientX, clientY }) {
        const box = this.svg.getBoundingClientRect();
        const zoom = this.width / box.width;
        return [
            clamp((clientX - box.left) * zoom, this.left, this.right - 0.01),
            clamp((clientY - box.top) * zoom, this.top, this.bottom - 0.01),
        ];
    }

    /** @param {(point: Point) => (Tip & {outline: string}) | undefined} describe */
    onHover(describe) {
        const highlight = this.path("", "line thin ink");
        const leave = () => {
            highlight.setAttribute("d", "");
            hideTooltip();
        };
        const point = (event) => {
            const tip = describe(this.pointOf(event));
            if (!tip) return leave();
            highlight.setAttribute("d", tip.outline);
            showTooltip(tip, event);
        };
        withAttributes(this.svg, { pointermove: point, pointerdown: point, pointerleave: leave });
    }

    /**
     * @param {object} actions
     * @param {(across: Range, down: Range) => void} actions.drag  is given pixels
     * @param {(point: Point) => void} [actions.click]
     * @param {boolean} [actions.isBox]  whether a drag chooses a height as well as a width
     */
    onDrag({ drag, click, isBox = false }) {
        const selection = this.path("", "selection");
        const ordered = (a, b) => [Math.min(a, b), Math.max(a, b)];
        let anchor = null;
        const dragged = (event) => {
            const [x, y] = this.pointOf(event);
            return [ordered(anchor[0], x), isBox ? ordered(anchor[1], y) : [this.top, this.bottom]];
        };
        const release = () => {
            anchor = null;
            selection.setAttribute("d", "");
        };
        this.node.classList.add("zoomable");
        withAttributes(this.svg, {
            pointerdown: (event) => {
                if (event.button !== 0) return;
                anchor = this.pointOf(event);
                this.svg.setPointerCapture(event.pointerId);
            },
            pointermove: (event) => {
                if (anchor) selection.setAttribute("d", rectangle(...dragged(event)));
            },
            pointerup: (event) => {
                if (!anchor) return;
                const [across, down] = dragged(event);
                release();
                hideTooltip();
                if (across[1] - across[0] >= LEAST_DRAG) drag(across, down);
                else click?.(this.pointOf(event));
            },
            pointercancel: release,
        });
    }
}

/** @param {Range} across @param {Range} down */
function rectangle([left, right], [top, bottom]) {
    return `M${left},${top}H${right}V${bottom}H${left}Z`;
}

/** @param {Point[]} points */
function polyline(points) {
    return points.map(([x, y], index) => `${index ? "L" : "M"}${x},${y}`).join("");
}
