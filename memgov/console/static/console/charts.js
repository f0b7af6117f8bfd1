// Draws each <canvas data-chart> from the JSON that frame/components.py describes.
"use strict";
{
  // A canvas cannot read light-dark() or a variable, so an element resolves them.
  const resolve = (variable) => {
    const probe = document.body.appendChild(document.createElement("span"));
    probe.style.color = `var(${variable})`;
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
  };
  const colour = (tone) => resolve(`--ink-${tone}`);

  const thresholdLines = ({ kind, thresholds }) => ({
    id: "thresholds",
    afterDatasetsDraw({ ctx, chartArea: area, scales }) {
      ctx.save();
      ctx.setLineDash([5, 4]);
      ctx.lineWidth = 1.5;
      for (const { at, tone } of thresholds) {
        const x = area.left + at * area.width;
        const y = scales.y.getPixelForValue(at);
        ctx.strokeStyle = colour(tone);
        ctx.beginPath();
        ctx.moveTo(...(kind === "bar" ? [x, area.top] : [area.left, y]));
        ctx.lineTo(...(kind === "bar" ? [x, area.bottom] : [area.right, y]));
        ctx.stroke();
      }
      ctx.restore();
    },
  });

  function draw(canvas) {
    const chart = JSON.parse(document.getElementById(canvas.dataset.chart).textContent);
    const isHistogram = chart.kind === "bar";
    const stacked = chart.kind === "stack";
    const isBar = isHistogram || stacked;
    const linkAt = (event, drawn) => {
      const [bar] = drawn.getElementsAtEventForMode(event, "nearest", { intersect: true }, false);
      return bar && chart.series[bar.datasetIndex].links[bar.index];
    };
    Chart.getChart(canvas)?.destroy();
    Chart.defaults.color = resolve("--tblr-secondary");
    Chart.defaults.font.family = getComputedStyle(canvas).fontFamily;
    new Chart(canvas, {
      type: isBar ? "bar" : "line",
      plugins: [thresholdLines(chart)],
      data: {
        labels: chart.labels,
        datasets: chart.series.map(({ label, values, tone, dashed }, place) => ({
          label,
          data: values,
          xAxisID: "x",
          borderColor: colour(tone),
          backgroundColor: isBar ? colour(tone) : colour(tone).replace(")", ", 0.12)"),
          borderDash: dashed ? [2, 4] : [],
          borderWidth: isBar ? 0 : 2,
          borderRadius: 3,
          categoryPercentage: 0.95,
          fill: place === 0,
          pointRadius: values.filter((value) => value !== null).length === 1 ? 3 : 0,
          spanGaps: true,
        })),
      },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        onHover: (event, _, drawn) => (canvas.style.cursor = linkAt(event, drawn) ? "pointer" : ""),
        onClick: (event, _, drawn) => linkAt(event, drawn) && location.assign(linkAt(event, drawn)),
        plugins: { legend: { display: false } },
        scales: {
          x: { display: !isHistogram, stacked, grid: { display: false }, ticks: { maxRotation: 0, maxTicksLimit: 7, autoSkipPadding: 24 } },
          // A bar stands for a range, so the scale marks the edges between bars.
          edges: { display: isHistogram, type: "linear", position: "bottom", offset: false, min: 0, max: 1, grid: { display: false } },
          y: {
            stacked,
            beginAtZero: true,
            suggestedMax: chart.top,
            border: { display: false },
            grid: { color: resolve("--tblr-border-color") },
            ticks: { maxTicksLimit: 6, precision: chart.top === 1 ? 1 : 0 },
          },
        },
      },
    });
  }

  const drawAll = () => document.querySelectorAll("canvas[data-chart]").forEach(draw);
  document.addEventListener("themechange", drawAll);
  drawAll();
}
