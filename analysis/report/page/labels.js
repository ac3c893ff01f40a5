// Short names for jobs, which keep what differs between the members of a sweep.

const LONGEST_WHOLE_VALUE = 16;

/**
 * Drops the words that all the texts start or end with, as the folder of some paths.
 * @param {string[]} texts
 * @returns {Map<string, string>} for each text, what is left of it
 */
function differingParts(texts) {
    const distinct = [...new Set(texts)];
    const isShort = distinct.every((text) => text.length <= LONGEST_WHOLE_VALUE);
    if (distinct.length < 2 || isShort) return new Map(distinct.map((text) => [text, text]));

    const words = distinct.map((text) => text.split(/([\s/_,:=-]+)/));
    const fewest = -largest(words.map(({ length }) => -length), -Infinity);
    const agreeAt = (index) => words.every((each) => each.at(index) === words[0].at(index));
    let [head, tail] = [0, 0];
    while (head + 1 < fewest && agreeAt(head)) head += 1;
    while (head + tail + 1 < fewest && agreeAt(-1 - tail)) tail += 1;
    const partOf = (each) =>
        (head ? "…" : "") + each.slice(head, each.length - tail).join("") + (tail ? "…" : "");
    return new Map(distinct.map((text, index) => [text, partOf(words[index])]));
}

/**
 * @param {Job[]} members  of one sweep
 * @returns {Array<[name: string, parts: Map<string, string>]>}
 */
function differingParameters(members) {
    const names = new Set(members.flatMap((job) => Object.keys(job.parameters)));
    return [...names]
        .map((name) => [name, differingParts(members.map((job) => job.parameters[name] ?? ""))])
        .filter(([, parts]) => parts.size > 1);
}

/** @param {string} record  a run's HDF5 file */
function folderOf(record) {
    return record.replace(/\/run\.h5$/, "");
}

/**
 * Gives each job its `differences`, its `labels` from the fullest to the shortest, and the `label`
 * that tells it from every other job of the page. A trial has a number for a name, and keeps it.
 * @param {Report} report
 */
function labelJobs({ jobs, runs }) {
    const sweeps = new Map();
    for (const job of jobs) {
        const key = job.sweep ?? job.name;
        if (!sweeps.has(key)) sweeps.set(key, []);
        sweeps.get(key).push(job);
    }
    const studies = new Set(runs.filter(({ study }) => study).map(({ run }) => run));
    const runNames = differingParts(runs.map(({ run }) => folderOf(run)));
    for (const [sweep, members] of sweeps) {
        const differing = differingParameters(members);
        for (const job of members) {
            job.differences = differing
                .filter(([name]) => Object.hasOwn(job.parameters, name))
                .map(([name, parts]) => [name, parts.get(job.parameters[name])]);
            job.isNamedByValues = job.differences.length > 0 && !studies.has(job.run);
            const pairs = job.differences.map((pair) => pair.join("=")).join(" ");
            job.labels = job.isNamedByValues ? [job.name, `${sweep} ${pairs}`, pairs] : [job.name];
            const inRun = job.labels.at(job.isNamedByValues && sweeps.size > 1 ? 1 : -1);
            job.label = runs.length > 1 ? `${runNames.get(folderOf(job.run))}: ${inRun}` : inRun;
        }
    }
}

/**
 * The fullest of a job's labels that fits; or else its values alone, the longest of them cut.
 * @param {Job} job
 * @param {number} letters
 */
function labelWithin({ name, labels, differences, isNamedByValues }, letters) {
    const fitting = labels.find(({ length }) => length <= letters);
    if (fitting || !isNamedByValues) return fitting ?? shortened(name, letters);
    const values = differences.map(([, part]) => part.replaceAll("…", ""));
    for (let most = letters; most > 3; most -= 1) {
        const label = values.map((value) => shortened(value, most)).join(" ");
        if (label.length <= letters) return label;
    }
    return shortened(values.join(" "), letters);
}
