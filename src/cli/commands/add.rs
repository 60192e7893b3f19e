use crate::cli::terminal::packs;
use crate::config::{Config, Project, check_name};
use crate::model::Problem;
use anyhow::{Result, ensure};
use std::path::Path;

#[derive(clap::Args)]
pub struct Args {
    /// Any URL or path that git takes, then perhaps a tag, branch or commit
    #[arg(value_name = "URL[@REF]")]
    source: String,
    /// The pack's name here [default: its repo's]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
    /// Agree to what comes in
    #[arg(long)]
    yes: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let (url, rev) = if Path::new(&args.source).exists() {
        (args.source.as_str(), None)
    } else {
        split(&args.source)
    };
    let login = url
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    ensure!(
        login.is_none_or(|(login, _)| !login.contains(':')),
        Problem::new("the URL holds a password, which would be committed")
            .help("leave it to git's credential helper")
    );
    let is_from_elsewhere = Path::new(url).exists() && project.cwd != project.root;
    let url = if is_from_elsewhere {
        Path::new(url).canonicalize()?.display().to_string()
    } else {
        url.into()
    };
    let repo = url
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/')
        .rsplit(['/', ':'])
        .next();
    let name = args.name.as_deref().or(repo).unwrap_or_default();
    check_name(name)
        .map_err(|problem| problem.help("give `--as NAME`, of letters, digits, `-` and `_`"))?;
    ensure!(
        Config::load(project)?
            .packs
            .named(name)
            .is_none_or(|known| known.url.get() == Some(&url)),
        Problem::new(format!("another pack is called `{name}`"))
            .help("give `--as NAME`, or remove that one first")
    );
    packs::adopt(project, &[(name, &url, rev)], args.yes)
}

/// Splits `URL@REF`. An `@` before the path belongs to the login, as in `git@host:repo`.
fn split(source: &str) -> (&str, Option<&str>) {
    let path = match source.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        None => source.split_once(':').map_or(source, |(_, path)| path),
    };
    match path
        .rsplit_once('@')
        .filter(|(before, rev)| !before.is_empty() && !before.ends_with('/') && !rev.is_empty())
    {
        Some((_, rev)) => (&source[..source.len() - rev.len() - 1], Some(rev)),
        None => (source, None),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_an_at_sign_in_the_path_starts_the_ref() {
        for url in [
            "git@example.com:team/pack.git",
            "ssh://git@example.com/pack",
            "https://example.com/@team/pack",
            "../pack",
        ] {
            assert_eq!(super::split(url), (url, None));
            assert_eq!(
                super::split(&format!("{url}@release/1.0")),
                (url, Some("release/1.0"))
            );
        }
    }
}
