// What the Rust files beside this folder give the page. Times are milliseconds since 1970.

interface Listed {
  id: string;
  project: string;
  project_name: string;
  status: string;
  playbook: string;
  task: string;
  /** These are missing if the run's journal cannot be read. */
  began?: number;
  branch?: string | null;
  cost?: string;
  /** Why the run waits for a person. */
  need?: string | null;
  /** Whether an agent's question is all that holds the run up. */
  has_question?: boolean;
  has_ticket?: boolean;
  proof?: { result: string; changed_tests: number } | null;
  pull_requests: { number: number; url: string; state: string }[];
  /** Whether the row above this one is a later run of the same ticket. */
  is_earlier?: boolean;
}

interface Inbox {
  runs: Listed[];
  page: number;
  pages: number;
  total: string;
  is_empty: boolean;
}

interface Run extends Listed {
  steps: Step[];
  questions: Question[];
  /** Why the run has stopped, as HTML. */
  ending: string;
  /** What the proof has shown, and what has been done to tests, as HTML. */
  evidence: string;
  offers: Offers;
  whole_task: string;
  progress: { done: number; all: number; may_grow: boolean };
  /** The run's working time up to `now`. */
  seconds: number;
  now: number;
  is_live: boolean;
  is_scripted: boolean;
  is_counting_down: boolean;
  /** Whether the server ends when this run does. */
  ends_server?: boolean;
  records: number;
  /** This changes whenever a diff may have changed. */
  revision: number[];
  warnings: string[];
}

/** A limit that must be raised before the run can go on. */
type Limit = "budget" | "timeout";

interface Offers {
  stop: boolean;
  resume: boolean;
  spent_limit: Limit | null;
  undo: boolean;
  /** Paths that an undo takes back too, though no writer has changed them. */
  suspected: string;
  publish: boolean;
  review: boolean;
}

interface Step {
  id: string;
  name: string;
  kind: string;
  parent: string | null;
  depth: number;
  needs: string[];
  status: string;
  takes_messages: boolean;
  who: string;
  note: string;
  /** These three cover every attempt of the step and of the steps inside it. `at_work` counts the live ones. */
  worked: number | null;
  at_work: number;
  cost: string;
  attempts: { start: number; end: number; worked: number; outcome: string }[];
  criteria: string[];
  /** Whether the step is a contest whose entrants are known. */
  is_contest: boolean;
  reason_of_pick: string | null;
  /** This is set if the step is an entrant in a contest. */
  entry: { agent: string; result: string } | null;
  owns: { edit: string[]; protect: string[]; overlaps: string[] } | null;
}

interface Question {
  step: string;
  asked: number;
  /** This changes with the answers that the question shows. */
  digest: string;
  text: string;
  choices: string[];
  /** HTML */
  grounds: string;
  exact_grounds: string;
  is_failure: boolean;
  /** Whether an agent has asked it. */
  is_agents: boolean;
  /** The steps whose answers may be edited. */
  editable: string[];
  /** Those of them whose files have been changed on disk. */
  edited: string[];
}

interface Attempt {
  /** HTML */
  answer: string;
  exact_answer: string;
  /** The names of the attempt's logs. The step's own log has the empty name. */
  logs: string[];
  verdicts: Verdict[];
  cost: string | null;
  worker: string | null;
  failure: { reason: string; log: string | null } | null;
}

interface Verdict {
  criterion: string;
  result: string;
  evidence: string;
  output: string;
  log: string | null;
  failures: TestFailures[];
}

interface TestFailures {
  kind: "new" | "unknown" | "old" | "flaky";
  /** This may be more than `tests` names. */
  count: number;
  tests: { name: string; message: string | null }[];
}

interface LogPiece {
  start: number;
  end: number;
  text: string;
  /** A last line that has not ended. */
  rest: string;
  has_more: boolean;
  size: number;
}

interface ChangedFile {
  path: string;
  former_path: string | null;
  status: string;
  version: string | null;
  former_version: string | null;
  /** This is set if the run has done more to this file of tests than add to it. */
  changed_tests: { test: string; reason: string | null }[] | null;
  added: number;
  removed: number;
  note: string | null;
  /** This is null if the diff is so long that it must be fetched by itself. */
  hunks: string | null;
}

interface Changes {
  files: ChangedFile[];
  /** Whether a writer is still at work on these files. */
  is_unfinished: boolean;
}

interface Input {
  name: string;
  description: string | null;
  default: unknown;
  choices: string[];
}

/** What each route that only reads gives, by the route's name. */
interface Views {
  projects: { root: string; name: string }[];
  waiting: Listed[];
  inbox: Inbox;
  playbooks: { playbooks: { name: string; description: string }[]; is_repo: boolean };
  inputs: { inputs: Input[]; uses_task: boolean };
  run: Run;
  /** The runs of the same ticket, oldest first. */
  same_ticket: Listed[];
  comments: LineComment[];
  attempt: Attempt;
  brief: string;
  log: LogPiece;
  changes: Changes;
  draft: { text: string; digest: string };
  /** HTML */
  report: string;
  copy: Copy;
}

/** All that a server would be asked about one run. */
interface Copy {
  id: string;
  saved_at: number;
  views: Record<string, unknown>;
}

/** A line of the server's stream. The lists hold ids of runs. */
interface News {
  everything?: boolean;
  failure?: string;
  runs?: string[];
  logs?: string[];
}

/** A person's comment on one line of a diff. */
interface LineComment {
  path: string;
  line: number;
  is_removed: boolean;
  version: string | null;
  quote: string;
  text: string;
  step: string | null;
  /** This is set if the comment has gone out in a message that has not been read. */
  sent?: { to: string; may_be_read: boolean };
}

/** What is undefined or null is left out. */
type Query = Record<string, string | number | null | undefined>;
