use crate::text::some_of;

/// Ends the sentence about a command that has failed, perhaps for want of an ignored file.
pub fn hint_of_lacks(lacks: &[String]) -> String {
    if lacks.is_empty() {
        return String::new();
    }
    format!(
        ", in a worktree that lacks the ignored {}. \
         If it needs them, name them in `link` or `copy` \
         under [workspace], or make them in `setup`",
        some_of(lacks)
    )
}
