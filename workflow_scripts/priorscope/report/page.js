// Draws each `.explorer`, and keeps wide tables readable on a phone and on paper. Users' text is never read as HTML.
const TIE = -1;
const MOST_PINNED = 0.5; // of a table's visible width
const PAPER_WIDTH = 680; // pixels: 18 cm, which fits within the margins of both A4 and Letter

const keysOf = (row) => [...row.querySelectorAll(".key")];
const widthOf = (cell) => cell.getBoundingClientRect().width;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

// Says when there is more to the side, and pins the columns that name a row: side by side, or else stacked in one.
function fit(box) {
  if (!box.clientWidth) return; // folded away
  box.classList.remove("stacked");
  const isCut = () => box.scrollWidth > box.clientWidth + 1;
  const rows = [...box.querySelectorAll("tr")];
  const headings = rows.length ? keysOf(rows[0]) : [];
  const widths = headings.map(widthOf);
  const isStacked = isCut() && sum(widths) > MOST_PINNED * box.clientWidth;
  const named = ({ textContent: text }, place) => (/^[\d.]+$/.test(text) ? `${headings[place].textContent} ${text}` : text);
  for (const keys of rows.map(keysOf).filter((keys) => keys.length)) {
    keys.forEach((key, place) => (key.style.left = `${isStacked ? 0 : sum(widths.slice(0, place))}px`));
    keys.at(-1).dataset.within = keys.slice(0, -1).map(named).join(" · ");
  }
  box.classList.toggle("stacked", isStacked);
  if (!box.previousElementSibling?.matches(".more")) box.before(element("p", ["Scroll sideways for more →"], "more quiet"));
  box.previousElementSibling.hidden = !isCut();
}

// Puts a copy of a table after it, in as many parts as it takes to fit paper. Each repeats the columns that name a row.
function copyForPaper(box) {
  const whole = box.querySelector("table").cloneNode(true);
  const paper = element("div", [whole], "paper");
  box.after(paper);
  whole.style.width = "min-content";
  const headings = [...whole.rows[0].cells];
  const room = PAPER_WIDTH - sum(keysOf(whole.rows[0]).map(widthOf));
  const parts = [[]];
  for (const heading of headings.filter((heading) => !heading.matches(".key"))) {
    if (parts.at(-1).length && sum([...parts.at(-1), heading].map(widthOf)) > room) parts.push([]);
    parts.at(-1).push(heading);
  }
  whole.style.width = "";
  const copies = parts.map((part, number) => {
    const copy = whole.cloneNode(true);
    const others = [...copy.querySelectorAll(":is(th, td):not(.key)")];
    others.filter((cell) => !part.includes(headings[cell.cellIndex])).forEach((cell) => cell.remove());
    return number ? [element("p", ["The same rows, with further columns:"], "quiet"), copy] : [copy];
  });
  paper.replaceChildren(...copies.flat());
}

let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const details of unfolded) details.open = true;
  for (const box of document.querySelectorAll(".scroll:has(table):not(:has(+ .paper))")) copyForPaper(box);
});
addEventListener("afterprint", () => {
  for (const details of unfolded) details.open = false;
  for (const paper of document.querySelectorAll(".paper")) paper.remove();
});

const resized = new ResizeObserver((entries) => requestAnimationFrame(() => entries.forEach((entry) => fit(entry.target))));

function element(tag, children = [], className = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function table(headings, rows, keys = 0) {
  const cell = (tag) => (content, column) =>
    content instanceof Node ? content : element(tag, [content], column < keys ? "key" : "");
  const head = element("thead", [element("tr", headings.map(cell("th")))]);
  const body = element("tbody", rows.map((row) => element("tr", row.map(cell("td")))));
  const box = element("div", [element("table", [head, body])], "scroll");
  resized.observe(box);
  return box;
}

function ratio(part, whole) {
  return whole ? (part / whole).toFixed(2) : "–";
}

function confusion(title, view, classes) {
  const columns = view.counts.some(([, predicted]) => predicted === TIE) ? [...classes, "(tie)"] : classes;
  const counts = classes.map(() => columns.map(() => 0));
  for (const [truth, predicted, count] of view.counts) {
    counts[truth][predicted === TIE ? classes.length : predicted] = count;
  }
  const rows = counts.map((row, truth) => {
    const total = sum(row);
    const predicted = sum(counts.map((other) => other[truth]));
    const cells = row.map((count) => {
      const cell = element("td", [count]);
      cell.style.background = `rgba(0, 114, 178, ${(0.55 * count) / (total || 1)})`;
      return cell;
    });
    const right = row[truth];
    return [classes[truth], ...cells, ratio(right, predicted), ratio(right, total), ratio(2 * right, total + predicted)];
  });
  const headings = ["True ↓ Predicted →", ...columns, "Precision", "Recall", "F1"];
  return element("div", [element("h4", [title]), table(headings, rows, 1)]);
}

function changedRows(title, changed, classes, texts) {
  if (!changed) return element("h4", [`${title}: none`]);
  const rows = changed.rows.map(([text, truth, ...answers]) => [
    element("td", [texts[text]], "text"),
    classes[truth],
    ...answers.map(([predicted, probability, ofTruth]) => {
      if (predicted === truth) return `${classes[truth]} ${ofTruth.toFixed(2)}`;
      const answer = predicted === TIE ? "a tie" : `${classes[predicted]} ${probability.toFixed(2)}`;
      return `${answer} (${classes[truth]} ${ofTruth.toFixed(2)})`;
    }),
  ]);
  const heading = `${title}: ${changed.total}` + (changed.total > rows.length ? `, of which these moved most` : "");
  return element("div", [element("h4", [heading]), table(["Text", "True label", "Before", "After"], rows)]);
}

function runView(data, chosen) {
  const [dataset, model, labels, method] = chosen;
  const before = data.views[[dataset, model, labels, data.before].join(" ")];
  const after = data.views[chosen.join(" ")];
  if (!before || !after) return [element("p", ["These cells were skipped."])];
  const classes = data.classes[dataset];
  const methods = data.choices.at(-1);
  if (method === data.before) return [confusion(methods[method], after, classes)];
  return [
    confusion(`Before: ${methods[data.before]}`, before, classes),
    confusion(`After: ${methods[method]}`, after, classes),
    changedRows("Rows fixed", after.fixed, classes, data.texts),
    changedRows("Rows broken", after.broken, classes, data.texts),
  ];
}

for (const explorer of document.querySelectorAll(".explorer")) {
  const data = JSON.parse(explorer.querySelector("script").textContent);
  const menus = [...explorer.querySelectorAll("select")];
  menus.forEach((menu, index) => menu.append(...data.choices[index].map((title) => new Option(title))));
  const methodMenu = menus.at(-1);
  methodMenu.selectedIndex = (data.before + 1) % methodMenu.length;
  const draw = () => {
    const run = element("h4", [menus.map((menu) => menu.value).join(" · ")], "run");
    explorer.querySelector(".view").replaceChildren(run, ...runView(data, menus.map((menu) => menu.selectedIndex)));
  };
  explorer.addEventListener("change", draw);
  addEventListener("pageshow", draw); // after Back, a browser may have restored the menus
  draw();
}

for (const box of document.querySelectorAll(".scroll")) resized.observe(box);
