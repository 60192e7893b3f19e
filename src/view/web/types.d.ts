// What data.rs gives the page.

interface Listed {
  id: string;
  status: string;
  playbook: string;
  task: string;
  totals: string;
}

interface Run extends Listed {
  steps: Step[];
  questions: Question[];
  /** Why it is not going on, as HTML. */
  ending: string;
}

interface Step {
  id: string;
  name: string;
  parent: string | null;
  depth: number;
  needs: string[];
  status: string;
  who: string;
  note: string;
  time: string;
  cost: string;
  attempts: { start: number; end: number; outcome: string }[];
  criteria: string[];
  owns: { edit: string[]; protect: string[]; overlaps: string[] } | null;
}

interface Question {
  step: string;
  asked: number;
  text: string;
  choices: string[];
  /** HTML */
  grounds: string;
}

interface Detail {
  /** HTML */
  answer: string;
  attempts: { brief: string; log: string }[];
  verdicts: { criterion: string; result: string; evidence: string; output: string }[];
  diff: string;
}

interface Outcome {
  diff: string;
  /** HTML */
  report: string;
}

/** A report that is one file holds all that a server would be asked for. */
interface Saved {
  run: Run;
  outcome: Outcome;
  details: Record<string, Detail>;
}
