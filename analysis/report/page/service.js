// A service: how it kept to its target, what an answer cost, and which variant answered when.

const VARIANT_TONES = ["blue", "sky", "green", "orange", "purple", "grey"];

class ServiceSection {
    /** @param {Report} report  of which it shows the last service */
    constructor(report) {
        const run = report.runs.findLast((each) => each.service);
        byId("service").hidden = !run;
        if (!run) return;
        this.service = run.service;
        const place = report.runs.length > 1 ? ` in ${run.run}` : "";
        byId("service-title").textContent = `The service “${this.service.name}”${place}`;
        fill(byId("service-facts"), [factList(this.facts())]);
        this.showVariants();
    }

    /** @returns {Facts} */
    facts() {
        const { answered, refused, failed, invalid, failure } = this.service;
        const outcomes = Object.entries({ answered, refused, failed, invalid });
        const counts = outcomes.map(([name, count]) => `${whole(count)} ${name}`).join(", ");
        return [["Failure", failure], ["Requests", counts], ...(answered ? this.answerFacts() : [])];
    }

    /** @returns {Facts} */
    answerFacts() {
        const { on_time, on_time_target, qos_ms, latency_ms, accuracy } = this.service;
        const each = this.service.per_1000_requests;
        const target = `${duration(qos_ms / 1000)}, for a target of ${exactPercent(on_time_target)}`;
        const latencies = Object.entries(latency_ms).map(([name, ms]) => `${name}\u00a0${duration(ms / 1000)}`);
        const joules = `${rounded(each.device_joules)}\u00a0J (${each.energy_source})`;
        const money = `${dollars(each.electricity_usd)} of electricity, or ${cloudRange(each)} of cloud rent`;
        return [
            ["On time", `${exactPercent(on_time)} within ${target}`],
            ["Latency", `${latencies.join(", ")} (measured)`],
            ["Accuracy", isKnown(accuracy) && `${fourDigits(accuracy)}, the mean over the answers`],
            ["Per 1,000", `${joules}, ${mass(each.co2_kg)} CO₂e; ${money}`],
        ];
    }

    showVariants() {
        const row = ({ name, accuracy, share }, index) => {
            const label = html("span", {}, swatch(variantTone(index)), ` ${shortened(name, 28)}`);
            const quality = isKnown(accuracy) ? `, at an accuracy of ${fourDigits(accuracy)}` : "";
            return html("li", {}, label, html("span", {}, `${percent(share)} of the answers${quality}`));
        };
        fill(byId("service-variants"), [html("ul", { class: "figures" }, ...this.service.variants.map(row))]);
    }

    /** In requests a second. Level n is the sum of the first n variants. */
    bins() {
        return this.service.windows.map(({ start, end, answered, late, unanswered }) => {
            const rate = (count) => count / (end - start);
            const counts = new Map(Object.entries(answered));
            const rates = this.service.variants.map(({ name }) => rate(counts.get(name) ?? 0));
            let sum = 0;
            const levels = rates.map((each) => (sum += each));
            return { ...levels, times: [start, end], rates, offered: sum + rate(unanswered), missed: rate(late + unanswered) };
        });
    }

    /** @returns {Tip} */
    describe({ times, rates, missed }) {
        const plan = this.service.plans.findLast(({ time }) => time <= times[1]);
        const replicas = new Map(Object.entries(plan?.replicas ?? {}));
        const facts = this.service.variants.map(({ name }, index) => [
            shortened(name, 28),
            `${rounded(rates[index])} a second, from ${counted(replicas.get(name) ?? 0, "replica")}`,
        ]);
        return { title: moment(times[0]), facts: [...facts, ["Missed", `${rounded(missed)} a second`]] };
    }

    draw() {
        if (!this.service?.windows.length) return;
        const figure = byId("service-traffic");
        const bins = this.bins();
        const plot = new Plot(figure, "Requests a second over time, by variant", { height: 150, left: 60 });
        const axis = axisFromZero(largest(bins.map(({ offered }) => offered)), [[1, ""]]);
        const y = plot.valueAxis(axis, "Requests a second");
        const times = [bins[0].times[0], bins.at(-1).times[1]];
        const x = plot.across(times);
        // A box for each bin, as a time with no requests has none.
        const boxes = (level) => bins.map((bin) => rectangle(bin.times.map(x), [y(bin[level]), plot.bottom])).join("");
        plot.path(boxes("offered"), "area vermilion");
        for (let index = this.service.variants.length; index-- > 0; ) {
            plot.path(boxes(index), `area ${variantTone(index)}`);
        }
        plot.path(bins.map((bin) => polyline(bin.times.map((time) => [x(time), y(bin.missed)]))).join(""), "line ink");
        plot.clockAxis(times);
        plot.onHover(([atX]) => {
            const bin = bins.find((each) => x(each.times[0]) <= atX && atX < x(each.times[1]));
            return bin && { ...this.describe(bin), outline: `M${atX},${plot.top}V${plot.bottom}` };
        });
        const answers = this.service.variants.map(({ name }, index) => [shortened(name, 28), variantTone(index)]);
        const key = [...answers, ["refused or failed", "vermilion"], ["all misses, late answers too", "ink", "━"]];
        fill(figure, [legend(key), plot.node]);
    }
}

/** @param {number} index */
function variantTone(index) {
    return VARIANT_TONES[index % VARIANT_TONES.length];
}

/** @param {number} figure */
function fourDigits(figure) {
    return String(Number(figure.toPrecision(4)));
}

/** Rounded down, so that a near miss of a target never looks like the target. @param {number} fraction */
function exactPercent(fraction) {
    return `${Math.floor(fraction * 1e4 + 1e-9) / 100}%`;
}
