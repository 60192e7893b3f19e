// A step's question, and the buttons that answer it.

import { h } from "flow/core/dom.js";
import { keyIn, recall, remember } from "flow/core/memory.js";
import { place } from "flow/core/place.js";
import { redraw } from "flow/core/redraw.js";
import { isSteady } from "flow/core/steady.js";
import { button, checkbox, problem, typed } from "flow/parts.js";
import { act } from "flow/run/actions.js";
import { focusBanner } from "flow/run/banner.js";
import { followAgain } from "flow/run/spot.js";

/**
 * A question as it was shown. It stays after it has closed, so that a note being typed does too.
 * @typedef {object} Card
 * @property {string} key
 * @property {Question} question
 * @property {boolean} isOpen
 * @property {string} [hindrance] Why it cannot be answered just now.
 */
/** @typedef {{ asked: string, pressed: string, error: string, resumes?: boolean, isOver?: boolean }} Progress */

/** How long an answered card stays, so that the person sees that it was taken. */
const LINGERING = 700;

/** @type {Card | null} */
let card = null;
/** @type {Progress} */
let progress = { asked: "", pressed: "", error: "" };

/**
 * @param {Run} run
 * @param {string | undefined} step
 */
export function cardOf(run, step) {
  const key = keyIn(run, step, "note");
  const question = run.questions.find((question) => question.step === step);
  const isLingering = progress.pressed !== "" && !progress.isOver;
  const hasText = recall(key, "") || recall(keyIn(run, step, "draft"), null);
  if (question) card = { key, question, isOpen: true };
  else if (card?.key === key && (isLingering || hasText)) card = { ...card, isOpen: false };
  else card = null;
  return card;
}

/**
 * @param {Run} run
 * @param {Card} card
 */
export function reply(run, card) {
  const { question, isOpen, key, hindrance } = card;
  const text = question.is_failure ? `What shall become of ${question.step}?` : question.text;
  return replyForm(run, { text, key, isOpen, hindrance, choices: question.choices, questions: [question] });
}

/**
 * @param {Run} run
 * @param {{ text: string, key: string, isOpen: boolean, hindrance?: string, choices: string[], questions: Question[] }} form
 */
export function replyForm(run, { text, key, isOpen, hindrance, choices, questions }) {
  const shown = questions.map(({ step, asked, digest }) => ({ step, asked, digest }));
  const asked = key + JSON.stringify(questions.map(({ step, asked }) => [step, asked]));
  if (progress.asked !== asked) progress = { asked, pressed: "", error: "" };
  const own = progress;
  const isAgents = questions.some((question) => question.is_agents);
  const others = run.questions.filter((open) => open.is_failure && !questions.includes(open)).length;
  // With a limit spent, only "Resume" can go on, since it asks for a new one.
  const mayResume = !run.is_live && !run.offers.spent_limit;
  const resumes = mayResume && (own.resumes ?? run.questions.length === questions.length);
  const isDead = !isOpen || own.pressed !== "" || questions.length === 0 || hindrance !== undefined;
  const disabled = !isSteady(key, shown, choices, run.is_live) || isDead;

  /** @param {string} choice */
  const answer = async (choice) => {
    const note = recall(key, "").trim();
    if (own.pressed) return;
    if (choice === "revise" && !note && !isAgents) return askForNote(own, "Say in the note what should change.");
    if (choice === "answer" && !note && isAgents) return askForNote(own, "Write your answer in the box.");
    Object.assign(own, { pressed: choice, error: "" });
    focusBanner();
    redraw();
    try {
      await act(run, {
        action: "answer",
        questions: shown,
        choice,
        note: note || null,
        resume: resumes,
      });
      remember(key, null);
      const where = JSON.stringify(place());
      const moveOn = () => {
        own.isOver = true;
        if (where === JSON.stringify(place())) followAgain();
        redraw();
      };
      setTimeout(moveOn, LINGERING);
    } catch (error) {
      Object.assign(own, { pressed: "", error: /** @type {Error} */ (error).message });
    }
    redraw();
  };
  const resuming = others ? "Resume the run, which tries its other failed steps again" : "Resume the run";
  const remark = own.pressed ? `You have answered: ${own.pressed}` : isOpen ? hindrance : "This question has closed.";
  return h(
    "section.reply",
    { "aria-label": "Question", class: isAgents && "agents" },
    problem(own.error),
    isAgents && h("p.asker", "A question from the agent"),
    h("h3", text),
    h("textarea.note", {
      rows: isAgents ? 3 : 2,
      placeholder: isAgents ? "Your answer" : "A note for the agent",
      "aria-label": isAgents ? "Answer" : "Note",
      ...typed(key),
    }),
    h(
      "div.buttons",
      choices.map((choice, index) =>
        button(choice, () => answer(choice), { key: asked + choice, class: index === 0 && "first", disabled }),
      ),
      remark
        ? h("span.faint.remark", remark)
        : mayResume && checkbox(resuming, resumes, (checked) => Object.assign(own, { resumes: checked })),
    ),
  );
}

/**
 * @param {Progress} own
 * @param {string} error
 */
function askForNote(own, error) {
  own.error = error;
  /** @type {HTMLElement | null} */ (document.querySelector(".reply .note"))?.focus();
  redraw();
}
