// The run's part of the power that the meters read, against the grid's carbon intensity.

/** @typedef {{times: Range, jobs: Figure, idle: Figure, total: Figure, grams: Figure}} Bin */

/**
 * @param {Power} power
 * @param {Range} times
 * @returns {Bin[]} cut to those times
 */
function binsWithin(power, times) {
    const edge = (index) => clamp(power.start + index * power.step_seconds, ...times);
    const bins = power.jobs_watts.map((jobs, index) => {
        const idle = power.idle_watts[index];
        const total = isKnown(jobs) || isKnown(idle) ? (jobs ?? 0) + (idle ?? 0) : null;
        const grams = power.grams_per_kwh[index];
        return { times: [edge(index), edge(index + 1)], jobs, idle, total, grams };
    });
    return bins.filter((bin) => bin.times[0] < bin.times[1]);
}

/**
 * @param {Bin[]} bins
 * @param {keyof Bin} field
 * @param {Scale} x
 * @param {Scale} y
 * @returns {Point[][]} a staircase for each stretch in which that field is known
 */
function staircases(bins, field, x, y) {
    const stretches = [[]];
    for (const bin of bins) {
        if (!isKnown(bin[field])) stretches.push([]);
        else stretches.at(-1).push(...bin.times.map((time) => [x(time), y(bin[field])]));
    }
    return stretches.filter((points) => points.length > 0);
}

/** @param {Bin} bin @returns {Tip} */
function describeBin({ times, jobs, idle, grams }) {
    return {
        title: moment(times[0]),
        facts: [
            ["Jobs", quantity(jobs, UNITS.watts)],
            ["Idle", quantity(idle, UNITS.watts)],
            ["Grid", `${rounded(grams)} g CO₂e/kWh`],
            ["Mean over", duration(times[1] - times[0])],
        ],
    };
}

/**
 * @param {HTMLElement} figure
 * @param {{power: Power, margins: object}} run
 * @param {View} view
 * @param {{zoom: (view: View) => void}} actions
 */
function drawPower(figure, { power, margins }, view, { zoom }) {
    const bins = binsWithin(power, view.times);
    if (!bins.some(({ total }) => isKnown(total))) {
        return fill(figure, [note("No meter gave a reading in this time.")]);
    }

    const plot = new Plot(figure, "Power and grid intensity over time", {
        height: 150,
        ...margins,
    });
    const watts = axisFromZero(largest(bins.map(({ total }) => total)), UNITS.watts);
    const y = plot.valueAxis(watts, `Power (${watts.unit})`);
    const x = plot.across(view.times);
    const closed = (points) => `${polyline(points)}V${plot.bottom}H${points[0][0]}Z`;
    plot.path(staircases(bins, "total", x, y).map(closed).join(""), "area grey faint");
    plot.path(staircases(bins, "jobs", x, y).map(closed).join(""), "area sky");
    plot.clockAxis(view.times);

    const intensity = axisFromZero(largest(bins.map(({ grams }) => grams)) * 1.05, [[1, "g"]]);
    const gramsY = plot.upwards(intensity.range);
    plot.sideAxis("right", gramsY, intensity.ticks, "Grid (g CO₂e/kWh)");
    plot.path(staircases(bins, "grams", x, gramsY).map(polyline).join(""), "line ink");

    plot.onHover(([atX]) => {
        const bin = bins.find(({ times }) => x(times[0]) <= atX && atX < x(times[1]));
        return bin && { ...describeBin(bin), outline: `M${atX},${plot.top}V${plot.bottom}` };
    });
    plot.onDrag({ drag: (across) => zoom({ ...view, times: across.map(x.invert) }) });

    const key = [
        ["jobs", "sky"],
        ["idle, on top", "grey"],
        ["grid intensity, on the right", "ink", "━"],
    ];
    const caption = note(
        "Power is the run's part of the meters, before PUE. A gap is a time with no reading.",
    );
    fill(figure, [legend(key), plot.node, caption]);
}
