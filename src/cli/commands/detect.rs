use crate::cli::exit::SUCCESS;
use crate::cli::terminal::ask;
use crate::config::Project;
use crate::model::Problem;
use crate::playbook::{Library, detect};
use crate::text::printable;
use crate::view;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// What is to be done
    #[arg(allow_hyphen_values = true)]
    task: String,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let (name, why) = pick(&Library::new(project)?, &args.task, false)?;
    view::print(printable(&name) + "\n");
    view::tell(printable(&why) + "\n");
    Ok(SUCCESS)
}

/// The playbook, and why. It never guesses.
pub fn pick(library: &Library, task: &str, may_ask: bool) -> Result<(String, String)> {
    let ranked = detect::rank(library, task)?;
    let leaders = detect::leaders(&ranked);
    let names: Vec<String> = leaders
        .iter()
        .map(|leader| leader.playbook.clone())
        .collect();
    let trouble = match leaders {
        [one] if one.score > 0 => {
            return Ok((
                one.playbook.clone(),
                format!("matched: {}", one.keywords.join(", ")),
            ));
        }
        [first, ..] if first.score > 0 => {
            let tied: Vec<String> = leaders
                .iter()
                .map(|leader| format!("{} ({})", leader.playbook, leader.keywords.join(", ")))
                .collect();
            format!(
                "the task fits several playbooks equally: {}",
                tied.join(", ")
            )
        }
        _ => "no playbook's keywords match the task".into(),
    };
    let picked = may_ask
        .then(|| ask::choose(&format!("Which playbook, as {trouble}?"), &names))
        .flatten();
    let help = format!(
        "name one, as in `flow run PLAYBOOK \"TASK\"`: {}",
        names.join(", ")
    );
    Ok((
        picked.ok_or(Problem::new(trouble).help(help))?,
        "your pick".into(),
    ))
}
