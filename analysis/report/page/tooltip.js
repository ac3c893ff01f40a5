// The one tooltip, which every chart shares.

/** @typedef {{title: string, facts: Facts}} Tip */

const TOOLTIP_GAP = 14;

/** @param {Tip} tip @param {PointerEvent} pointer */
function showTooltip({ title, facts }, { clientX, clientY }) {
    const tooltip = fill(byId("tooltip"), [html("strong", {}, title), factList(facts)]);
    tooltip.hidden = false;
    const beside = (at, size, room) =>
        at + TOOLTIP_GAP + size <= room ? at + TOOLTIP_GAP : Math.max(0, at - TOOLTIP_GAP - size);
    const left = beside(clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
    const top = beside(clientY, tooltip.offsetHeight, document.documentElement.clientHeight);
    tooltip.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
}

function hideTooltip() {
    byId("tooltip").hidden = true;
}
