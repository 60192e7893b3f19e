use crate::cli::arguments::complete;
use crate::cli::exit::SUCCESS;
use crate::config::{Project, check_name};
use crate::playbook::rehearsal::Rehearsal;
use crate::playbook::{Library, Origin};
use crate::view;
use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// What to call it
    name: String,
    /// Extend this playbook, and start from its rehearsal
    #[arg(long, value_name = "PLAYBOOK", add = complete::playbooks())]
    from: Option<String>,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let name = args.name.trim_end_matches(".toml");
    let library = Library::new(project)?;
    check_name(name)?;
    let playbook = project.folder().join(format!("playbooks/{name}.toml"));
    let rehearsals = playbook.with_file_name("rehearsals");
    let rehearsal = rehearsals.join(format!("{name}.toml"));
    for path in [&playbook, &rehearsal] {
        crate::disk::refuse_links(&project.root, path)?;
        ensure!(
            !path.exists(),
            "{} exists already; pick another name",
            project.shown(path)
        );
    }

    let (text, script) = match args
        .from
        .map(|base| library.playbook(&base, None))
        .transpose()?
    {
        None => (
            include_str!("playbook.toml").replace("NAME", name),
            Some(include_str!("rehearsal.toml").into()),
        ),
        Some(base) => {
            let extends = match (
                library.origin(&base.path),
                base.path.strip_prefix(&project.root),
            ) {
                (Origin::Path, Ok(below)) => format!("../../{}", below.display()),
                (Origin::Path, Err(_)) => base.path.display().to_string(),
                _ => library.name(&base.path),
            };
            let (head, tail) = include_str!("extension.toml")
                .split_once("BASE")
                .unwrap_or_default();
            let text = format!(
                "{}{}{tail}",
                head.replace("NAME", name),
                toml::Value::from(extends)
            );
            let script = Rehearsal::files(&library, &base)
                .first()
                .map(|path| Rehearsal::load(&library, path))
                .transpose()?;
            script
                .iter()
                .try_for_each(|script| script.copy_samples(&library, &rehearsals))?;
            (text, script.map(|script| script.source.text.clone()))
        }
    };

    let next = if script.is_some() {
        format!("Try it with `flow run {name} --rehearse`.")
    } else {
        "`flow save` makes a rehearsal of a run.".into()
    };
    for (path, text) in [(playbook, text)]
        .into_iter()
        .chain(script.map(|script| (rehearsal, script)))
    {
        project.write(&path, &text)?;
        view::print(format!("{}\n", project.shown(&path)));
    }
    view::tell(next + "\n");
    Ok(SUCCESS)
}
