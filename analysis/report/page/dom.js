// Every node is made here, and strings only ever become text, so data cannot turn into markup.

/** @typedef {Node | string | false | null} Child  false and null are left out */

/** @param {string} id */
function byId(id) {
    return document.getElementById(id);
}

/**
 * Replaces a node's children.
 * @param {Element} node
 * @param {Child[]} children
 */
function fill(node, children) {
    node.replaceChildren();
    for (const child of children) {
        if (child) node.append(child);
    }
    return node;
}

/**
 * @param {Element} node
 * @param {Record<string, string | number | Function>} attributes  a function listens for that event
 */
function withAttributes(node, attributes) {
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") node.addEventListener(name, value);
        else node.setAttribute(name, value);
    }
    return node;
}

/**
 * @param {string} tag
 * @param {object} attributes
 * @param {...Child} children
 */
function html(tag, attributes = {}, ...children) {
    return fill(withAttributes(document.createElement(tag), attributes), children);
}

/**
 * @param {string} tag
 * @param {object} attributes
 * @param {...Child} children
 */
function svg(tag, attributes = {}, ...children) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    return fill(withAttributes(node, attributes), children);
}

/** @param {string} text @param {() => void} click */
function link(text, click) {
    return html("button", { class: "plain link", click }, text);
}

/**
 * @param {string} tone  a colour's class in page.css
 * @param {string} symbol
 */
function swatch(tone, symbol = "■") {
    return html("span", { class: `swatch ${tone}`, "aria-hidden": "true" }, symbol);
}

/** @param {Array<[name: string, tone: string, symbol?: string]>} entries */
function legend(entries) {
    const items = entries.map(([name, tone, symbol]) => html("li", {}, swatch(tone, symbol), name));
    return html("ul", { class: "legend" }, ...items);
}

/** @param {string} text */
function note(text) {
    return html("p", { class: "note" }, text);
}

/** @typedef {Array<[name: string, value: Child]>} Facts  those with no value are left out */

/** @param {Facts} facts */
function factList(facts) {
    const pairs = facts
        .filter(([, value]) => value)
        .flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
    return fill(html("dl", { class: "facts" }), pairs);
}
