// The parts of the page, each made from what flow says of a run.

/** @param {Listed[]} runs */
function runList(runs) {
  if (!runs.length) return nothing("There is no run here yet. Start one with flow run.");
  const row = (/** @type {Listed} */ run) => [
    link({ run: run.id }, "link", false, run.id),
    pill(run.status),
    run.playbook,
    run.task,
    element("span", "faint", run.totals),
  ];
  return table(["Run", "Status", "Playbook", "Task", "So far"], runs.map(row));
}

/** @param {Run} run */
function ownership(run) {
  const row = (/** @type {Step} */ step) => {
    if (!step.owns) return [];
    const lists = [step.owns.edit, step.owns.protect, step.criteria, step.needs, step.owns.overlaps];
    const name = link({ run: run.id, step: step.id }, "link", false, step.id);
    return [[name, pill(step.status), step.who, ...lists.map((list) => list.join("\n"))]];
  };
  const rows = run.steps.flatMap(row);
  const headings = ["Task", "Status", "Who", "May edit", "Must not touch", "Done when", "Needs", "Overlaps"];
  return rows.length ? table(headings, rows) : nothing("No step owns any file yet.");
}

/**
 * @param {Question} question
 * @param {(choice: string, note: string) => void} answer
 */
function questionCard(question, answer) {
  const note = Object.assign(element("textarea", ""), { rows: 1, placeholder: "A note, if any", ariaLabel: "Note" });
  const buttons = question.choices.map((choice, index) => {
    const button = element("button", index === 0 ? "first" : "", choice);
    button.addEventListener("click", () => answer(choice, note.value));
    return button;
  });
  const grounds =
    question.grounds !== "" && Object.assign(element("div", "scroll", prose(question.grounds)), { tabIndex: 0 });
  const reply = element("div", "reply padded", element("h2", "", question.text), note, ...buttons);
  return Object.assign(element("section", "card question", grounds, reply), {
    ariaLabel: `Question of ${question.step}`,
  });
}

/**
 * @param {Step} step
 * @param {Detail} detail
 */
function verdicts(step, detail) {
  const ruled = detail.verdicts.map(({ criterion, result, evidence, output }) => [
    pill(result),
    element("div", "", criterion, element("div", "faint", evidence), element("pre", "", output)),
  ]);
  const rows = ruled.length ? ruled : step.criteria.map((criterion) => [pill("pending"), criterion]);
  return rows.length ? table(["Verdict", "Criterion and evidence"], rows) : nothing("The step has no criteria.");
}

/**
 * @param {Step} step
 * @param {Detail} detail
 */
function stepDetail(step, detail) {
  const here = place();
  const number = Number(here.attempt ?? detail.attempts.length);
  const attempt = detail.attempts[number - 1];
  /** @type {Record<string, () => HTMLElement>} */
  const parts = {
    Answer: () => (detail.answer ? prose(detail.answer) : nothing("There is no answer.")),
    Brief: () => (attempt?.brief ? element("pre", "padded", attempt.brief) : nothing("No agent has been briefed.")),
    Log: () => (attempt?.log ? element("pre", "padded", attempt.log) : nothing("Nothing has been printed.")),
    Verdicts: () => verdicts(step, detail),
    Diff: () => diff(detail.diff),
  };
  const part = Object.hasOwn(parts, here.part) ? here.part : step.status === "running" ? "Log" : "Answer";
  const attempts = detail.attempts.length > 1 && ["Brief", "Log"].includes(part) ? detail.attempts : [];
  const facts = [step.who, step.time, step.cost].filter(Boolean).join(" · ");
  return element(
    "div",
    "card",
    element(
      "div",
      "padded",
      element("h2", "", step.id),
      pill(step.status),
      element("p", "faint", facts),
      element("p", "", step.note),
    ),
    element("nav", "", ...Object.keys(parts).map((name) => link({ ...here, part: name }, "", name === part, name))),
    element(
      "nav",
      "",
      ...attempts.map((_, index) =>
        link({ ...here, part, attempt: `${index + 1}` }, "", index + 1 === number, `Attempt ${index + 1}`),
      ),
    ),
    Object.assign(element("div", part === "Log" ? "scroll log" : "scroll", parts[part]()), { tabIndex: 0 }),
  );
}
