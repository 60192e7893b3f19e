use super::Problem;

/// Names for a large, a middling and a small model, whatever the provider.
pub const TIERS: [&str; 3] = ["opus", "sonnet", "haiku"];

/// Any name is passed on as a model, but one this close to a tier is likely a slip.
pub fn misspelt_tier(model: &str) -> Option<Problem> {
    let is_close =
        |tier: &&str| *tier != model && strsim::osa_distance(tier, &model.to_lowercase()) <= 1;
    let tier = TIERS.into_iter().find(is_close)?;
    let problem = Problem::new(format!(
        "the model `{model}` is no tier, and is passed on as it is"
    ));
    Some(problem.help(format!("did you mean `{tier}`?")))
}
