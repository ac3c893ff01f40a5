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
        if (this.service.by_variant_and_device) this.showTokens();
    }

    /** @returns {Facts} */
    facts() {
        const { answered, refused, failed, invalid, abandoned, failure, batch } = this.service;
        const outcomes = Object.entries({ answered, refused, failed, invalid, ...(abandoned ? { abandoned } : {}) });
        const counts = outcomes.map(([name, count]) => `${whole(count)} ${name}`).join(", ");
        const results = batch && `${whole(batch.done)} of ${whole(batch.requests)} results, with ${counted(batch.errors, "error")}`;
        return [["Failure", failure], ["Batch", results], ["Requests", counts], ...(answered ? this.answerFacts() : [])];
    }

    /** @returns {Facts} */
    answerFacts() {
        const { on_time, on_time_target, qos_ms, latency_ms, accuracy, protocol, batch } = this.service;
        const hasTokens = protocol === "openai";
        const target = `${duration(qos_ms / 1000)}, for a target of ${exactPercent(on_time_target)}`;
        return [
            ["On time", isKnown(qos_ms) && `${exactPercent(on_time)} ${hasTokens ? "of first tokens " : ""}within ${target}`],
            ["Latency", !batch && percentiles(latency_ms)],
            ["Accuracy", isKnown(accuracy) && `${fourDigits(accuracy)}, the mean over the answers`],
            ...(hasTokens ? this.tokenFacts() : [["Per 1,000", unitCost(this.service.per_1000_requests)]]),
        ];
    }

    /** @returns {Facts} */
    tokenFacts() {
        const { prompt_tokens, cached_tokens, completion_tokens, answers_with_estimated_tokens } = this.service;
        const cached = cached_tokens ? `, ${whole(cached_tokens)} of them cached,` : "";
        const source = answers_with_estimated_tokens
            ? `estimated for ${counted(answers_with_estimated_tokens, "answer")}`
            : "counted by the replicas";
        return [
            ["Tokens", `${whole(prompt_tokens)} of prompts${cached} and ${whole(completion_tokens)} of answers (${source})`],
            ["First token", percentiles(this.service.ttft_ms)],
            ["Between tokens", percentiles(this.service.between_tokens_ms)],
            ["Per million tokens", unitCost(this.service.per_million_tokens)],
        ];
    }

    showTokens() {
        const figure = (title, key, show, isMinor = false) => {
            const cell = (group) => (isKnown(key(group)) ? show(key(group), group) : "–");
            return { title, key, cell, isNumber: true, isMinor };
        };
        const fromMs = (ms) => duration(ms / 1000);
        const each = (field) => (group) => group.per_million_tokens[field];
        const withSource = (joules, group) => `${rounded(joules)}\u00a0J (${group.per_million_tokens.energy_source})`;
        const columns = [
            { title: "Variant", key: ({ variant }) => variant },
            { title: "Device", key: ({ device }) => device },
            figure("Tokens in", (group) => group.prompt_tokens, whole, true),
            figure("Tokens out", (group) => group.completion_tokens, whole),
            figure("First token", (group) => group.ttft_ms.p50, fromMs, true),
            figure("Between", (group) => group.between_tokens_ms.p50, fromMs, true),
            figure("Energy", each("device_joules"), withSource),
            figure("Electricity", each("electricity_usd"), dollars, true),
            figure("CO₂e", each("co2_kg"), mass, true),
        ];
        const host = html("div");
        fill(byId("service-tokens"), [html("h3", {}, "Tokens, their median times, and the cost of a million"), host]);
        const table = new Table(host, columns, { noun: "row", sortBy: "Tokens out" });
        table.setRows(this.service.by_variant_and_device);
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

/** @param {Object<string, Figure>} milliseconds  by the percentile's name */
function percentiles(milliseconds) {
    const parts = Object.entries(milliseconds).map(([name, ms]) => `${name}\u00a0${duration(ms / 1000)}`);
    return isKnown(milliseconds.p50) && `${parts.join(", ")} (measured)`;
}

/** @param {any} each  the cost of one unit of work */
function unitCost(each) {
    const joules = `${rounded(each.device_joules)}\u00a0J (${each.energy_source})`;
    const money = `${dollars(each.electricity_usd)} of electricity, or ${cloudRange(each)} of cloud rent`;
    return `${joules}, ${mass(each.co2_kg)} CO₂e; ${money}`;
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
