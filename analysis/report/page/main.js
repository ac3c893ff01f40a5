// berth joins this folder's scripts into one module. Nothing runs until the document is ready, so
// their order does not matter.

function main() {
    const report = readReport();
    document.querySelector("main").hidden = false; // charts need its width

    labelJobs(report);
    const paces = pacesOf(report);
    const steps = new StepSection(paces);
    const jobs = new JobSection(report, steps);
    const run = new RunSection(report, (job) => jobs.show(job));
    const study = new StudySection(report);
    const results = new ResultSection(report, (job) => jobs.show(job));
    const service = new ServiceSection(report);
    showSummary(report);
    showFindings(report, paces, { steps, jobs });
    showAdvice(report);
    showRuns(report, (chosen) => run.show(chosen));
    showSweeps(report);
    showParagraph(report);
    showAssumptions(report);

    // Charts are drawn at their real width and not stretched, so that their text keeps its size.
    let drawnWidth = null;
    const drawCharts = () => {
        const width = byId("run").clientWidth;
        if (width === drawnWidth) return;
        drawnWidth = width;
        study.draw();
        results.draw();
        service.draw();
        run.draw();
        steps.draw();
    };
    drawCharts();
    addEventListener("resize", drawCharts);
    matchMedia("print").addEventListener("change", drawCharts);
    addEventListener("scroll", hideTooltip);
}

addEventListener("DOMContentLoaded", main);
