// A sorted, paged table. Only the page on show is in the document, so any number of rows is quick.

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: any) => string | Figure} key  what it sorts by
 * @property {(row: any) => Child} [cell]  the key, unless given
 * @property {(row: any) => number} [tier]  rows of a lower tier come first, in either direction
 * @property {boolean} [isNumber]
 * @property {boolean} [startsLow]  its numbers go from the smallest
 * @property {boolean} [isMinor]  left out on a narrow screen
 * @property {string} [bar]  the tone of a bar that shows the key
 */

const PAGE_SIZES = [25, 100, 1000];
const NATURAL_ORDER = new Intl.Collator("en-GB", { numeric: true });

/**
 * Unknown keys come last either way.
 * @param {any} a
 * @param {any} b
 * @param {1 | -1} direction
 */
function compareKeys(a, b, direction) {
    if (a == null || b == null) return (a == null) - (b == null);
    const areNumbers = typeof a === "number" && typeof b === "number";
    return direction * (areNumbers ? a - b : NATURAL_ORDER.compare(a, b));
}

/** @param {Column} column */
function columnClasses({ isNumber, isMinor, bar }) {
    return [isNumber && "number", isMinor && "minor", bar && "barred"].filter(Boolean).join(" ");
}

class Table {
    /**
     * @param {HTMLElement} host
     * @param {Column[]} columns
     * @param {object} options
     * @param {string} options.noun  what a row is
     * @param {string | Column} options.sortBy  a column, or its title
     * @param {(row: any) => Node} [options.details]  what a click on a row's first cell unfolds
     * @param {(rows: any[]) => void} [options.onOrder]  is told when its rows or their order change
     */
    constructor(host, columns, { noun, sortBy, details, onOrder }) {
        Object.assign(this, { columns, noun, details, onOrder });
        Object.assign(this, { rows: [], page: 0, unfolded: new Set() });
        this.headings = columns.map((column) => {
            const button = html("button", { class: "plain", click: () => this.sortBy(column) });
            return html("th", { class: columnClasses(column) }, fill(button, [column.title]));
        });
        this.body = html("tbody");
        this.position = html("span", { role: "status" });
        this.size = html(
            "select",
            { "aria-label": "Rows on a page", change: () => this.turnTo(0) },
            ...PAGE_SIZES.map((size) => new Option(`${whole(size)} a page`, size)),
        );
        this.previous = html("button", { click: () => this.turnTo(this.page - 1) }, "Previous");
        this.next = html("button", { click: () => this.turnTo(this.page + 1) }, "Next");
        const head = html("thead", {}, html("tr", {}, ...this.headings));
        fill(host, [
            html("div", { class: "scroller" }, html("table", {}, head, this.body)),
            html("div", { class: "pager" }, this.position, this.size, this.previous, this.next),
        ]);
        this.sortBy(columns.find((column) => column === sortBy || column.title === sortBy));
    }

    /** @param {any[]} rows */
    setRows(rows) {
        const { key, tier = () => 0 } = this.order;
        this.rows = [...rows].sort(
            (a, b) => tier(a) - tier(b) || compareKeys(key(a), key(b), this.direction),
        );
        this.peaks = this.columns.map((column) => column.bar && largest(rows.map(column.key)));
        this.turnTo(0);
        this.onOrder?.(this.rows);
    }

    /**
     * Numbers go from the largest, and asking again reverses the order.
     * @param {Column} column
     */
    sortBy(column) {
        const startsHigh = column.isNumber && !column.startsLow;
        this.direction = column === this.order ? -this.direction : startsHigh ? -1 : 1;
        this.order = column;
        for (const heading of this.headings) heading.removeAttribute("aria-sort");
        const sense = this.direction > 0 ? "ascending" : "descending";
        this.headings[this.columns.indexOf(column)].setAttribute("aria-sort", sense);
        this.setRows(this.rows);
    }

    /**
     * Turns to a row's page and unfolds it.
     * @param {any} row
     */
    reveal(row) {
        const [index, size] = [this.rows.indexOf(row), Number(this.size.value)];
        this.unfolded = new Set([row]);
        this.turnTo(Math.floor(index / size));
        const line = this.body.rows[index % size];
        line.scrollIntoView({ block: "center" });
        line.querySelector("button").focus();
    }

    /** @param {number} page  from 0 */
    turnTo(page) {
        const size = Number(this.size.value);
        const [first, end] = [page * size, Math.min((page + 1) * size, this.rows.length)];
        this.page = page;
        const lines = this.rows.slice(first, end).flatMap((row) => this.linesOf(row));
        fill(this.body, lines);

        const isShort = this.rows.length <= PAGE_SIZES[0];
        const all = counted(this.rows.length, this.noun);
        this.position.textContent = isShort ? all : `${whole(first + 1)}–${whole(end)} of ${all}`;
        for (const control of [this.size, this.previous, this.next]) control.hidden = isShort;
        this.previous.disabled = page === 0;
        this.next.disabled = end === this.rows.length;
    }

    /**
     * @param {any} row
     * @returns {Child[]} its line, and its details if they are unfolded
     */
    linesOf(row) {
        const line = html("tr", {}, ...this.columns.map((_, index) => this.cellOf(row, index)));
        if (!this.details) return [line];

        const detailsLine = () => {
            const cell = html("td", { colspan: this.columns.length }, this.details(row));
            return html("tr", { class: "details" }, cell);
        };
        const button = link(line.cells[0].textContent, () => {
            if (this.unfolded.delete(row)) {
                line.nextSibling.remove();
            } else {
                this.unfolded.add(row);
                line.after(detailsLine());
            }
            button.ariaExpanded = this.unfolded.has(row);
        });
        button.ariaExpanded = this.unfolded.has(row);
        fill(line.cells[0], [button]);
        return [line, this.unfolded.has(row) && detailsLine()];
    }

    /** @param {any} row @param {number} index  of the column */
    cellOf(row, index) {
        const column = this.columns[index];
        const cell = html("td", { class: columnClasses(column) }, (column.cell ?? column.key)(row));
        if (column.bar) {
            const share = column.key(row) / this.peaks[index] || 0;
            const length = html("span", { style: `width: ${share * 100}%` });
            cell.append(html("span", { class: `bar ${column.bar}` }, length));
        }
        return cell;
    }
}
