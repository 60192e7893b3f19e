//! The values that the other modules pass to each other, and that the journal stores.

mod agents;
mod answers;
mod files;
mod journal;
mod language;
mod requests;

pub use agents::agent::{Agent, DEFAULT_TIMEOUT, Effort, TIERS, misspelt_tier};
pub use agents::fallback::{Candidate, Fallback};
pub use agents::provider::{
    BuiltInProvider, DeclaredProvider, FolderLock, Login, ProgramNeeds, ProviderKind,
    ScriptedReplies, ScriptedReply,
};
pub use agents::session::{Conversation, Idle, Session};
pub use agents::tool::Tool;
pub use agents::usage::{Price, Usage};
pub use answers::answer_schema::{AnswerSchema, extract_json, last_fenced_block};
pub use answers::declaration::Declaration;
pub use answers::delivery::{
    Delivery, RepoResult, Risks, StepVerdict, proposed_message, remaining_risks,
};
pub use answers::item_reply::{ItemReply, ItemResult};
pub use answers::status_line::declared_failure;
pub use files::change::{Blob, Change, Delta, FileMode, LOST, net};
pub use files::file_names::{
    COMMENTS, DETACHED_LOG, DISMISSED, EARLIER_ANSWER, EDITED, FORGE_FILES, JOURNAL, LOCK,
    QUARANTINE, REPORT, RUN_DIFF, SCRATCH, SOCKET, STATE, SUMMARY, TASK, UNDONE_PATCH,
    answer_beside, aside_name, commit_bundle_name, commit_message_name, file_stem, is_reserved,
    log_name, parts_of, patch_name,
};
pub use files::folders::{
    CHAT_SKILL, FOLDER, PLACE_VARIABLE, PROGRAM_VARIABLE, cache_folder, origin_file,
    private_folders, runs_folder, state_folder, trees_folder, worktrees_folder,
};
pub use files::manifests::{self, Manifests};
pub use files::places::{Placement, Places};
pub use files::scope::{Pattern, Patterns, RepoPath, Scope};
pub use journal::branch::{
    Assignment, Branch, BranchStart, Fingerprint, PullRequest, PullRequestState, ReviewItem, Ticket,
};
pub use journal::event::{Event, FORMAT, Halt, Record, RunStatus};
pub use journal::merge::{Merge, MergeCheck, MergeKind};
pub use journal::outcome::{
    Answer, DecidedBy, Failure, FailureCause, FailureKind, MAX_ANSWER, Measure, Outcome, Ruling,
    TestFailures, Verdict,
};
pub use journal::proof::{ChangedTest, Demand, Proof, ProofResult, ProofSubject};
pub use journal::proof_words::proof_lines;
pub use journal::question::{Editable, MEMORY_GATE, Question, START_GATE, choice};
pub use journal::repo::{Facts, RepoId};
pub use journal::sandbox::{
    SETTINGS_IN_PROJECT, Sandbox, covers_host, covers_variable, split_port,
};
pub use journal::settings::{Header, Mode, Overrides, RunLimits, Settings};
pub use journal::spec::{
    Access, Added, Item, Kind, OnFailure, Reach, Spec, StepStatus, Terms, WorkspaceKind,
};
pub use language::blueprint::{Blueprint, BlueprintInput, BlueprintStep, Member};
pub use language::cycle::{find_cycle, reversed};
pub use language::problem::{Problem, likely_meant, nearest};
pub use language::scalar::{Count, Dollars, Keyword, Regex, Scalar, Size, expected, keyword};
pub use language::source::{Located, Source, Span};
pub use language::task::{
    MAX_STEPS, Task, TaskRules, check_depth, check_entrants, check_one_repo, check_repo,
    check_step_count, read_tasks,
};
pub use language::unrendered::{Command, Prose, Setting, TemplateFiles};
pub use requests::acceptance::{Acceptance, Criterion, FanOutList, Judge, Test, TestsCriterion};
pub use requests::brief::{
    Brief, EarlierWork, Message, MoreNeeds, Need, Remark, Remarks, TestRules,
};
pub use requests::contest::{Entry, Judging, Pick};
pub use requests::context::{Context, Passage, RunContext, StepContext, StepResult};
pub use requests::request::{
    AgentWork, DEFAULT_QUEUE, History, LastCheck, Remote, Report, Request, Work,
};
pub use requests::workspace::{Tooling, WorkspaceRequest, WorktreeSettings};

/// Keeps a field that has its default value out of the journal.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
