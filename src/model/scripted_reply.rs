use std::collections::HashMap;

/// By step, and whether it is the step's judges that speak. The last reply repeats.
pub type ScriptedReplies = HashMap<(String, bool), Vec<ScriptedReply>>;

/// What an agent says and does in a rehearsal.
#[derive(Clone, Debug, Default)]
pub struct ScriptedReply {
    pub answer: String,
    /// Paths with their new content, or none to delete them.
    pub edits: Vec<(String, Option<String>)>,
    pub executable: Vec<String>,
}
