// Asks flow how things stand, and keeps the page true to that.

const POLL_MILLISECONDS = 600;
const GONE = "flow has ended, so this is the last that it said. To look further, run flow ui.";
const TABS = ["Steps", "Ownership", "Changes", "Report"];
/** @type {Saved | null} */
let saved = JSON.parse(document.getElementById("saved")?.textContent ?? "null");
/**
 * All of a run that has ended before our eyes, since its server may end with it.
 * @type {Promise<Saved | null> | null}
 */
let keepsake = null;
let wasRunning = "";
let refreshes = 0;
let isCutOff = false;

/** @param {string} text */
function notify(text) {
  draw("notice", text, () => (text ? [text] : []));
}

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {object} [order]
 */
async function ask(path, query, order) {
  const token = new URLSearchParams(location.search).get("token");
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const options = order ? { method: "POST", headers, body: JSON.stringify(order) } : { headers };
  const response = await fetch(`/api/${path}?${new URLSearchParams(query)}`, options).catch(() => null);
  if (!response) throw new Error(GONE);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * @param {Run} run
 * @param {object} order
 */
function give(run, order) {
  ask("order", { run: run.id }, order)
    .then(notify, (error) => notify(error.message))
    .then(refresh);
}

/** @param {Run | null} run */
function drawHead(run) {
  document.title = run ? `${run.questions.length ? "? " : ""}${run.playbook}: ${run.status}` : "flow";
  draw("head", run && [run.id, run.status, run.totals], () => {
    const brand = link({}, "brand", false, "flow");
    if (!run) return [brand, element("h1", "", "Runs")];
    const stop = !saved && ["running", "paused"].includes(run.status) && element("button", "", "Stop the run");
    if (stop) stop.addEventListener("click", () => give(run, { order: "stop" }));
    const title = element("h1", "", run.playbook, element("span", "faint", run.task && ` · ${run.task}`));
    return [brand, title, element("span", "faint", run.totals), pill(run.status), stop];
  });
}

/**
 * A card stays as long as its question does, so that a note being typed is never lost.
 * @type {Map<string, HTMLElement>}
 */
const cards = new Map();

/** @param {Run | null} run */
function drawQuestions(run) {
  const open = (saved ? [] : (run?.questions ?? [])).map((question) => ({
    question,
    key: JSON.stringify([run?.id, question.step, question.asked]),
  }));
  const ending = open.length ? "" : (run?.ending ?? "");
  draw("questions", [open.map(({ key }) => key), ending], () => [
    ending !== "" && element("section", "card question", prose(ending)),
    ...open.map(({ question, key }) => {
      const { step, asked } = question;
      const card =
        cards.get(key) ??
        questionCard(
          question,
          (choice, note) => run && give(run, { order: "answer", step, asked, choice, note: note.trim() || null }),
        );
      cards.set(key, card);
      return card;
    }),
  ]);
}

/** What the address asks for, less what nobody is looking at. */
async function load() {
  const { run: id = saved?.run.id, tab = "Steps", step: chosen } = place();
  /** @type {Listed[] | null} */
  const runs = id ? null : await ask("runs", {});
  /** @type {Run | null} */
  const run = id ? (saved?.run ?? (await ask("run", { run: id }))) : null;
  if (run?.id === wasRunning && run.status !== "running") keepsake = ask("whole", { run: run.id }).catch(() => null);
  wasRunning = run?.status === "running" ? run.id : "";
  const steps = tab === "Steps" ? (run?.steps ?? []) : [];
  const step = steps.find(({ id }) => id === chosen) ?? steps.findLast(({ attempts }) => attempts.length);
  /** @type {Detail | null} */
  const detail = run && step ? (saved?.details[step.id] ?? (await ask("step", { run: run.id, step: step.id }))) : null;
  /** @type {Outcome | null} */
  const outcome =
    run && ["Changes", "Report"].includes(tab) ? (saved?.outcome ?? (await ask("outcome", { run: run.id }))) : null;
  return { runs, run, tab, step, detail, outcome };
}

async function refresh() {
  const turn = ++refreshes;
  const loaded = await load().catch(async (error) => {
    saved = error.message === GONE ? await keepsake : null;
    if (saved) return load();
    isCutOff = true;
    notify(error.message);
  });
  // A later refresh has overtaken this one.
  if (!loaded || turn !== refreshes) return;
  if (isCutOff) notify("");
  isCutOff = false;

  const { runs, run, tab, step, detail, outcome } = loaded;
  drawHead(run);
  drawQuestions(run);
  draw("tabs", [run?.id, tab], () =>
    run ? TABS.map((name) => link({ run: run.id, tab: name }, "", name === tab, name)) : [],
  );
  draw("view", [tab, runs ?? outcome ?? run?.steps, run?.id, step?.id], () => {
    if (!run) return [element("div", "card", runList(runs ?? []))];
    if (outcome) return [element("div", "card", tab === "Report" ? prose(outcome.report) : diff(outcome.diff))];
    return [element("div", "card", tab === "Ownership" ? ownership(run) : stepRows(run, step?.id))];
  });
  draw("detail", [location.hash, step, detail], () => (step && detail ? [stepDetail(step, detail)] : []));
}

async function follow() {
  await refresh();
  if (!saved) setTimeout(follow, POLL_MILLISECONDS);
}

addEventListener("hashchange", refresh);
follow();
